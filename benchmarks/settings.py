"""Time `fit` with column and row sampling, and at the defaults on many classes and many levels."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import polars as pl

from benchmarks.dataset import Dataset
from benchmarks.libraries import LIGHTGBM, OURS
from benchmarks.measure import Workload, fitting
from benchmarks.report import compare
from benchmarks.results import OVER_LIGHTGBM, on_each, speed_over
from benchmarks.synthetic import dense, many_levels

beside_lightgbm = partial(Workload, libraries=(OURS, LIGHTGBM))

SAMPLING = {"max_leaf_nodes": 63, "max_features_per_tree": 0.25, "subsample": 0.7}


def held_in(container: Callable[[Any], Any], make: Callable[[], Dataset]) -> Dataset:
    data = make()
    return replace(data, X=container(data.X), X_test=container(data.X_test))


def at_defaults(model: Any, data: Dataset) -> Callable[[], object]:
    """LightGBM's defaults are the equal settings."""
    if hasattr(model, "multi_strategy"):
        model.set_params(**type(model)(n_jobs=model.n_jobs).get_params())
    return fitting(model, data)


WIDE = partial(dense, 60_000, 200)
TALL = partial(dense, 250_000, 60, "regression")
SAMPLED = [
    beside_lightgbm("60kx200-sampled", WIDE, SAMPLING),
    beside_lightgbm("60kx200-sampled-pandas", partial(held_in, pd.DataFrame, WIDE), SAMPLING),
    beside_lightgbm("60kx200-sampled-polars", partial(held_in, pl.DataFrame, WIDE), SAMPLING),
    beside_lightgbm("250kx60-sampled", TALL, SAMPLING | {"max_features_per_tree": 0.5}),
    beside_lightgbm("8kx500-sampled", partial(dense, 8_000, 500, test_rows=20_000), SAMPLING),
]
LEVELS = [
    beside_lightgbm("20k-30classes-levels", partial(many_levels, 20_000, 30), prepare=at_defaults),
    beside_lightgbm("4k-30classes-levels", partial(many_levels, 4_000, 30), prepare=at_defaults),
]
SMALL = partial(dense, 5_000, 100, "regression", test_rows=20_000)
FULL_SCAN = Workload("5kx100", SMALL, libraries=(OURS,))
RANDOM = beside_lightgbm("5kx100-random-thresholds", SMALL, {"random_thresholds": True})

TARGETS = [
    *on_each(OVER_LIGHTGBM, 4, SAMPLED),
    *on_each(OVER_LIGHTGBM, 2, LEVELS),
    *on_each(speed_over(FULL_SCAN), 1, [RANDOM]),
]

if __name__ == "__main__":
    compare(__doc__, [*SAMPLED, *LEVELS, FULL_SCAN, RANDOM], TARGETS)
