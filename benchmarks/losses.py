"""Time fits with a callable loss or cross-entropy beside LightGBM's, on few rows and on many."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, softmax, xlogy

from benchmarks.dataset import Dataset
from benchmarks.libraries import LIGHTGBM, OURS
from benchmarks.measure import Workload, fitting
from benchmarks.report import compare
from benchmarks.results import OVER_LIGHTGBM, on_each
from benchmarks.synthetic import dense

Pair = tuple[np.ndarray, np.ndarray]


def focal(y: np.ndarray, raw: np.ndarray) -> Pair:
    """The log loss times (1 - p)², with that factor on the log loss's hessian too."""
    is_own, p = probabilities(y, raw)
    own = own_probability(is_own, p)
    factor = (1 - own) * (1 - own - 2 * own * np.log(own))
    return factor * (p - is_own), factor * p * (1 - p)


def probabilities(y: np.ndarray, raw: np.ndarray) -> Pair:
    if raw.ndim == 1:
        return y, expit(raw)
    return y[:, None] == np.arange(raw.shape[1]), softmax(raw, axis=1)


def own_probability(is_own: np.ndarray, p: np.ndarray) -> np.ndarray:
    if p.ndim == 1:
        return np.where(is_own, p, 1 - p)
    return (p * is_own).sum(axis=1, keepdims=True)


def pseudo_huber(y: np.ndarray, raw: np.ndarray) -> Pair:
    root = np.sqrt(1 + (raw - y) ** 2 / 4)
    return (raw - y) / root, 1 / (root * root * root)


def with_loss(function: Callable[..., Pair], model: Any, data: Dataset) -> Callable[[], object]:
    name = "loss" if hasattr(model, "loss") else "objective"
    return fitting(model.set_params(**{name: function}), data)


def focal_loss(model: Any, data: Dataset) -> float:
    X = data.X_test
    raw = model.decision_function(X) if hasattr(model, "loss") else model.predict(X, raw_score=True)
    own = own_probability(*probabilities(data.y_test, raw))
    return np.mean(-((1 - own) ** 2) * np.log(own))


def rates(rows: int, features: int) -> Dataset:
    data = dense(rows, features, "regression")
    return replace(data, y=expit(data.y / 2 - 2), y_test=expit(data.y_test / 2 - 2))


def divergence(model: Any, data: Dataset) -> float:
    """The cross-entropy less the targets' own entropy, which no model can lower."""
    y, p = data.y_test, model.predict(data.X_test)
    return np.mean(xlogy(y, y / p) + xlogy(1 - y, (1 - y) / (1 - p)))


def workloads(size: str, rows: int, features: int, **settings: Any) -> list[Workload]:
    def own(name: str, function: Callable[..., Pair], *task: Any, **keywords: Any) -> Workload:
        data, prepare = partial(dense, rows, features, *task), partial(with_loss, function)
        return Workload(f"{size}-{name}", data, settings, PAIR, prepare=prepare, **keywords)

    with_name = {"loss": "cross_entropy", **settings}
    return [
        own("focal", focal, "binary", metric=focal_loss),
        own("focal-4classes", focal, "multiclass", 4, metric=focal_loss),
        own("pseudo-huber", pseudo_huber, "regression"),
        Workload(f"{size}-rates", partial(rates, rows, features), with_name, PAIR, divergence),
    ]


PAIR = (OURS, LIGHTGBM)
FITS = [*workloads("700x12", 700, 12, n_jobs=1), *workloads("120kx25", 120_000, 25)]
TARGETS = on_each(OVER_LIGHTGBM, 1, FITS)

if __name__ == "__main__":
    compare(__doc__, FITS, TARGETS)
