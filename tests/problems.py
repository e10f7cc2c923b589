"""Small learning problems, and the estimators of every task."""

from typing import NamedTuple

import numpy as np

from gbdt_hist import HistGBClassifier, HistGBRanker, HistGBRegressor


class Problem(NamedTuple):
    make: type
    parameters: dict
    X: np.ndarray
    y: np.ndarray
    #: Further arguments of `fit` and `score`, each with a value for every row.
    extra: dict

    def model(self, **changes):
        return self.make(**{"max_iter": 15, "random_state": 0, **self.parameters, **changes})

    def fit(self, sample_weight=None, **changes):
        return self.model(**changes).fit(self.X, self.y, sample_weight, **self.extra)

    def take(self, rows):
        extra = {name: values[rows] for name, values in self.extra.items()}
        return self._replace(X=self.X[rows], y=self.y[rows], extra=extra)


def signal(n_rows, seed=0, noise=0.3):
    """Five features, and a target that three of them explain."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    return X, X[:, 0] + np.sin(2 * X[:, 1]) - 0.5 * X[:, 2] + noise * rng.normal(size=n_rows)


def pseudo_huber(y, raw):
    root = np.sqrt(1 + (raw - y) ** 2)
    return (raw - y) / root, 1 / root**3


REGRESSIONS = [
    "squared_error",
    "absolute_error",
    "huber",
    "quantile",
    "poisson",
    "gamma",
    "tweedie",
]
TASKS = [*REGRESSIONS, "quantiles", "targets", "callable", "binary", "classes", "labels", "ranking"]


def problem(task, n_rows=1000, seed=0):
    X, y = signal(n_rows, seed)
    grades = np.digitize(y, [0, 1, 2])
    if task in REGRESSIONS:
        target = np.exp(y / 2) if task in ("poisson", "gamma", "tweedie") else y
        return Problem(HistGBRegressor, {"loss": task, "quantile": 0.7}, X, target, {})
    make, parameters, target = {
        "quantiles": (HistGBRegressor, {"loss": "quantile", "quantile": [0.2, 0.5, 0.8]}, y),
        "targets": (HistGBRegressor, {}, np.column_stack([y, X[:, 3]])),
        "callable": (HistGBRegressor, {"loss": pseudo_huber, "scoring": "r2"}, y),
        "binary": (HistGBClassifier, {}, (y > 0).astype(int)),
        "classes": (HistGBClassifier, {}, grades),
        "labels": (HistGBClassifier, {}, np.column_stack([y > 0, X[:, 3] > 1]).astype(int)),
        "ranking": (HistGBRanker, {}, grades),
    }[task]
    extra = {"qid": np.arange(n_rows) % (n_rows // 40)} if task == "ranking" else {}
    return Problem(make, parameters, X, target, extra)


def raw_scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)
