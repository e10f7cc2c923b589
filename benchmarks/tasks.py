"""Time `fit` beside the peers for each loss, task and kind of frame, and on shared cores."""

import multiprocessing
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import joblib
import numpy as np
import pandas as pd
import polars as pl
from scipy.special import huber
from sklearn.metrics import (
    mean_absolute_error,
    mean_pinball_loss,
    mean_tweedie_deviance,
    ndcg_score,
)
from sklearn.model_selection import GridSearchCV

from benchmarks.dataset import Dataset
from benchmarks.goals import EACH_FIT, for_each
from benchmarks.libraries import LIBRARIES, LIGHTGBM, OURS
from benchmarks.measure import Workload, fitting
from benchmarks.report import compare
from benchmarks.results import (
    OVER_LIGHTGBM,
    Figure,
    Target,
    speed_over,
)
from benchmarks.synthetic import dense

ROWS, FEATURES = 150_000, 28
QUERY_ROWS = 100
VALIDATION_ROWS = 15_000
SKLEARN = "scikit-learn"
GRID = {
    "learning_rate": [0.03, 0.1, 0.3],
    "max_leaf_nodes": [7, 15, 31, 63],
    "min_samples_leaf": [10, 40],
}

BINARY = partial(dense, ROWS, FEATURES)
REGRESSION = partial(dense, ROWS, FEATURES, "regression")
Call = Callable[[], object]


def with_targets(draw: Callable[[np.ndarray], np.ndarray]) -> Dataset:
    data = REGRESSION()
    return replace(data, y=draw(data.y), y_test=draw(data.y_test))


def tweedie_data(power: float) -> Dataset:
    """Poisson targets at power 1, gamma at 2, and compound Poisson-gamma in between."""
    rng = np.random.default_rng(1)

    def draw(signal: np.ndarray) -> np.ndarray:
        mean = np.exp(signal / 3)
        if power == 2:
            return rng.gamma(2, mean / 2)
        counts = rng.poisson(mean).astype(np.float64)
        return counts if power == 1 else rng.gamma(counts)

    return with_targets(draw)


def weighted_data() -> Dataset:
    weights = np.random.default_rng(1).lognormal(size=ROWS)
    return replace(BINARY(), fit_params={"sample_weight": weights})


def ranking_data() -> Dataset:
    data = with_targets(partial(np.digitize, bins=[0, 1.5, 3, 4.5]))
    return replace(data, fit_params={"qid": np.arange(ROWS) // QUERY_ROWS})


def frame_data() -> Dataset:
    """Eight of the features are cut into 4 to 200 levels, whose names hide their order."""
    data, rng = BINARY(), np.random.default_rng(1)
    frame = pd.DataFrame(np.vstack([data.X, data.X_test])).add_prefix("x")
    for column, levels in zip(frame, np.geomspace(4, 200, 8).astype(int), strict=False):
        names = [f"level {number}" for number in rng.permutation(levels)]
        frame[column] = pd.qcut(frame[column], levels, labels=names).astype(str).astype("category")
    return replace(data, X=frame[:ROWS], X_test=frame[ROWS:])


def error(function: Callable[..., float], model: Any, data: Dataset, **keywords: Any) -> float:
    return function(data.y_test, model.predict(data.X_test), **keywords)


def mean_huber(y: np.ndarray, predictions: np.ndarray) -> float:
    return huber(1.0, y - predictions).mean()


def inverse_ndcg(y: np.ndarray, scores: np.ndarray) -> float:
    return 1 / ndcg_score(
        2.0 ** y.reshape(-1, QUERY_ROWS) - 1, scores.reshape(-1, QUERY_ROWS), k=10
    )


def library_of(model: Any) -> str:
    return type(model).__module__.partition(".")[0].replace("sklearn", SKLEARN)


def validating(model: Any, data: Dataset) -> Call:
    X_val, y_val = data.X[:VALIDATION_ROWS], data.y[:VALIDATION_ROWS]
    named = {"X_val": X_val, "y_val": y_val}
    keywords = {
        OURS: named,
        SKLEARN: named,
        LIGHTGBM: {"eval_X": X_val, "eval_y": y_val},
        "bonsai": {"eval_set": (X_val, y_val)},
    }.get(library_of(model), {"eval_set": [(X_val, y_val)], "verbose": False})
    return partial(model.fit, data.X[VALIDATION_ROWS:], data.y[VALIDATION_ROWS:], **keywords)


def ranking(model: Any, data: Dataset) -> Call:
    if library_of(model) == LIGHTGBM:
        return partial(model.fit, data.X, data.y, group=np.bincount(data.fit_params["qid"]))
    return fitting(model, data)


def from_strings(make_frame: Callable[[pd.DataFrame], Any], model: Any, data: Dataset) -> Call:
    """The peers take no strings, so they get pandas categories, converted outside the timing."""
    if library_of(model) != OURS:
        return fitting(model, data)
    strings = data.X.astype(dict.fromkeys(data.X.select_dtypes("category"), str))
    return partial(model.fit, make_frame(strings), data.y)


def searching(model: Any, data: Dataset) -> Call:
    library = LIBRARIES[library_of(model)]
    grid = {next(iter(library.translate(name, None))): values for name, values in GRID.items()}
    # The measuring process waits for its workers at exit, so idle ones must end soon.
    joblib.parallel_config("loky", idle_worker_timeout=2)
    # This starts joblib's workers, and has them import the library.
    GridSearchCV(model, {"learning_rate": [0.1]}, n_jobs=2).fit(data.X, data.y)
    search = GridSearchCV(model, grid, cv=5, n_jobs=2, refit=False, error_score="raise")
    return lambda: model.set_params(**search.fit(data.X, data.y).best_params_).fit(data.X, data.y)


def on_two_cores(n_fits: int, model: Any, data: Dataset) -> Call:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    fit, fork = fitting(model, data), multiprocessing.get_context("fork")

    def fit_at_once() -> None:
        others = [fork.Process(target=fit) for _ in range(n_fits - 1)]
        for other in others:
            other.start()
        fit()
        for other in others:
            other.join()
            assert other.exitcode == 0

    return fit_at_once


def loss_workload(loss: str, function: Callable[..., float], **settings: Any) -> Workload:
    return Workload(loss, REGRESSION, {"loss": loss, **settings}, metric=partial(error, function))


def tweedie_workload(loss: str, power: float, **settings: Any) -> Workload:
    metric = partial(error, mean_tweedie_deviance, power=power)
    return Workload(loss, partial(tweedie_data, power), {"loss": loss, **settings}, metric=metric)


FITS = [
    Workload("squared_error", REGRESSION),
    loss_workload("absolute_error", mean_absolute_error),
    loss_workload("quantile", partial(mean_pinball_loss, alpha=0.9), quantile=0.9),
    loss_workload("huber", mean_huber, huber_delta=1.0),
    tweedie_workload("poisson", 1),
    tweedie_workload("gamma", 2),
    tweedie_workload("tweedie", 1.5, tweedie_power=1.5),
    Workload("weights", weighted_data),
    Workload("monotone", BINARY, {"monotonic_cst": [1, -1] * 3 + [0] * (FEATURES - 6)}),
    Workload("interactions", BINARY, {"interaction_cst": [[*range(18)], [*range(10, FEATURES)]]}),
    Workload("early-stopping", BINARY, {"early_stopping": True}, prepare=validating),
    Workload("ranking", ranking_data, metric=partial(error, inverse_ndcg), prepare=ranking),
    Workload("pandas-strings", frame_data, prepare=partial(from_strings, pd.DataFrame)),
    Workload("polars-strings", frame_data, prepare=partial(from_strings, pl.from_pandas)),
]
SEARCH = Workload(
    "grid-search",
    partial(dense, 5_000, 20),
    {"n_jobs": 1},
    (OURS, LIGHTGBM, SKLEARN),
    prepare=searching,
)
ALONE, TOGETHER = (
    Workload(name, BINARY, libraries=(OURS,), prepare=partial(on_two_cores, n_fits))
    for name, n_fits in (("one-fit", 1), ("two-fits", 2))
)

OVER_SKLEARN = Figure(
    "speed over scikit-learn",
    lambda results, workload: (
        results.get(workload, SKLEARN).seconds / results.get(workload).seconds
    ),
    True,
)
TARGETS = [
    *for_each(EACH_FIT, FITS),
    Target(OVER_LIGHTGBM, 3, [SEARCH]),
    Target(OVER_SKLEARN, 3, [SEARCH]),
    Target(speed_over(ALONE), 1 / 2.5, [TOGETHER]),
]

if __name__ == "__main__":
    compare(__doc__, [*FITS, SEARCH, ALONE, TOGETHER], TARGETS)
