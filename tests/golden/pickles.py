"""What else a pickle can hold, beside a plain fitted estimator. All of it reads `numbers()`."""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from gbdt_hist import (
    AutoHistGBClassifier,
    AutoHistGBRegressor,
    HistGBClassifier,
    HistGBRanker,
    HistGBRegressor,
    load,
)
from gbdt_hist.export import from_lightgbm
from tests.golden import N_ROWS, SMALL, numbers

X = numbers()
Y = X[:, 0] + np.abs(X[:, 3])
GRADES = np.digitize(Y, [0, 2])
QUERIES = np.arange(N_ROWS) // 12


# Golden pickles name the next two, so they must keep their names and this module.
def squared_error(y, raw):
    return raw - y, np.ones_like(raw)


class Doubling(HistGBRegressor):
    def predict(self, X):
        return self.factor * super().predict(X)


def subclass():
    model = Doubling(**SMALL).fit(X, Y)
    model.factor = 2
    return model


def function_left_out():
    with tempfile.TemporaryDirectory() as folder:
        HistGBRegressor(loss=squared_error, **SMALL).fit(X, Y).save(Path(folder, "model"))
        return load(Path(folder, "model"))


def imported():
    import lightgbm

    settings = {"objective": "binary", "num_leaves": 4, "num_threads": 1, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(X, GRADES > 0), 3)
    return from_lightgbm(booster.model_to_string())


def on_dask(name, y=None, **arguments):
    """Unfitted if there is no `y`."""
    import dask.array
    import distributed

    import gbdt_hist.dask

    model = getattr(gbdt_hist.dask, name)(tree_learner="voting", top_k=3, **SMALL)
    if y is None:
        return model
    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(processes=False, n_workers=1, **local) as client:
        return model.set_params(client=client).fit(dask.array.from_array(X, 120), y, **arguments)


def search():
    return GridSearchCV(HistGBRegressor(**SMALL), {"max_depth": [1, 2]}, cv=2).fit(X, Y)


#: By name, what makes the object.
MAKERS = {
    "subclass": subclass,
    "function-kept": lambda: HistGBRegressor(loss=squared_error, **SMALL).fit(X, Y),
    "function-left-out": function_left_out,
    "from-lightgbm": imported,
    "pipeline": lambda: Pipeline([("trees", HistGBClassifier(**SMALL))]).fit(X, GRADES),
    "search": search,
    "auto-classifier": lambda: AutoHistGBClassifier(random_state=0).fit(X[:60], GRADES[:60] > 0),
    "auto-regressor": lambda: AutoHistGBRegressor(random_state=0).fit(X[:60], GRADES[:60]),
    "dask-classifier": lambda: on_dask("DaskHistGBClassifier", GRADES),
    "dask-regressor": lambda: on_dask("DaskHistGBRegressor", Y),
    "dask-ranker": lambda: on_dask("DaskHistGBRanker", GRADES, qid=QUERIES),
    "unfitted-classifier": lambda: HistGBClassifier(**SMALL),
    "unfitted-regressor": lambda: HistGBRegressor(**SMALL),
    "unfitted-ranker": lambda: HistGBRanker(**SMALL),
    "unfitted-dask-classifier": lambda: on_dask("DaskHistGBClassifier"),
    "unfitted-dask-regressor": lambda: on_dask("DaskHistGBRegressor"),
    "unfitted-dask-ranker": lambda: on_dask("DaskHistGBRanker"),
}
