import pickle

import numpy as np

from gbdt_hist import HistGBClassifier, HistGBRanker, HistGBRegressor
from gbdt_hist._estimators.saving import FORMAT_VERSION
from tests.golden import FOLDER, N_ROWS, SMALL, numbers, predictions, rows_for
from tests.golden.pickles import MAKERS, squared_error


def cases():
    """Per name, the estimator, its targets, and more arguments for `fit`."""
    X, rows = numbers(), np.arange(N_ROWS)
    y = X[:, 0] + np.abs(X[:, 3]) + rows % 6 % 4 + rows * rows % 7 % 3 + rows % 29 / 10
    grades, positive = np.digitize(y, np.quantile(y, [0.3, 0.7])), np.exp(y / 4)
    stopping = {"early_stopping": True, "random_state": np.random.RandomState(0)}
    return {
        "regression": (HistGBRegressor(monotonic_cst=[1, 0, 0, 0]), y, {}),
        "regression-frame": (HistGBRegressor(interaction_cst=[{0, 1}, (2, 3, 4)]), y, {}),
        "many-levels": (HistGBRegressor(), y + rows % 40, {}),
        "identifiers": (HistGBRegressor(), rows % 40 + 50 * (rows % 9 == 0), {}),
        "written-frame": (HistGBRegressor(), y, {}),
        "weighted": (HistGBRegressor(), y, {"sample_weight": 1 + rows % 5}),
        "constant": (HistGBRegressor(), np.ones(N_ROWS), {}),
        "stopped-early": (HistGBRegressor(**stopping), y, {}),
        "poisson": (HistGBRegressor(loss="poisson"), positive, {}),
        "quantiles": (HistGBRegressor(loss="quantile", quantile=[0.1, 0.5, 0.9]), y, {}),
        "targets": (HistGBRegressor(), np.column_stack([y, positive]), {}),
        "linear-frame": (HistGBRegressor(linear_leaves=True), y, {}),
        "dropout": (HistGBRegressor(dropout_rate=0.9, random_state=0), y, {}),
        "shared-frame": (HistGBClassifier(multi_strategy="shared_tree"), grades, {}),
        "dates-and-text": (HistGBRegressor(), 3 * (rows % 7 > 4) + (rows % 3 == 0), {}),
        "own-loss": (HistGBRegressor(loss=squared_error), y, {}),
        "binary": (HistGBClassifier(class_weight={False: 1, True: 2.5}), grades > 0, {}),
        "one-class": (HistGBClassifier(), np.full(N_ROWS, 7), {}),
        "multiclass-frame": (HistGBClassifier(), np.array(["a", "é", "z"], object)[grades], {}),
        "labels": (HistGBClassifier(), np.column_stack([grades > 0, grades > 1]), {}),
        "ranking": (HistGBRanker(), grades, {"qid": rows // 12}),
    }


def add_models(folder):
    for name, (model, y, arguments) in cases().items():
        path = folder / f"{name}.gbdt"
        if not path.exists():
            model.set_params(**SMALL)
            model.fit(rows_for(name), y, **arguments).save(path)
            np.savez_compressed(path.with_suffix(".npz"), **predictions(model, name))
            if not callable(model.get_params().get("loss")):
                path.with_suffix(".pickle").write_bytes(pickle.dumps(model, protocol=4))


def add_pickles(folder):
    for name, make in MAKERS.items():
        path = folder / f"{name}.pickle"
        if not path.exists():
            model = make()
            path.write_bytes(pickle.dumps(model, protocol=4))
            if not name.startswith("unfitted"):
                np.savez_compressed(path.with_suffix(".npz"), **predictions(model, name))


if __name__ == "__main__":
    current = FOLDER / f"version{FORMAT_VERSION}"
    current.mkdir(exist_ok=True)
    add_models(current)
    add_pickles(current)
