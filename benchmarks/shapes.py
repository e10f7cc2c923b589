"""Time `fit` beside the peers on unusual shapes and types of data, and on real tasks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.dataset import Dataset, Kind, held_out_loss
from benchmarks.goals import EACH_FIT, MEAN_FIT, TINY_FIT, for_each, for_mean
from benchmarks.measure import Workload
from benchmarks.real import TASKS
from benchmarks.report import compare
from benchmarks.synthetic import dense

USUAL = partial(dense, 150_000, 24)
TINY_TABLES, TINY_TEST_ROWS = 30, 2_000
CONTAINERS = {"array": np.asarray, "pandas": pd.DataFrame, "polars": pl.DataFrame}


def changed(change: Callable[[np.ndarray], np.ndarray]) -> Dataset:
    data = USUAL()
    return replace(data, X=change(data.X), X_test=change(data.X_test))


def mostly(value: float, X: np.ndarray) -> np.ndarray:
    """Replace nine values in ten by `value`."""
    return np.where(np.random.default_rng(0).random(X.shape) < 0.9, np.float32(value), X)


def integers(X: np.ndarray) -> np.ndarray:
    return np.rint(2 * X).astype(np.int64)


def flags(X: np.ndarray) -> np.ndarray:
    return (X > 0.5).astype(np.float32)


def shape(name: str, data: Callable[[], Dataset], **settings: int) -> Workload:
    return Workload(name, data, settings)


def mean_loss_of_tables(model: Any, data: Dataset) -> float:
    """One tiny table's loss is noise, so many are cut from the test rows, and each is fitted."""
    rows, losses = len(data.y), []
    held = replace(data, X_test=data.X_test[-TINY_TEST_ROWS:], y_test=data.y_test[-TINY_TEST_ROWS:])
    for start in range(0, TINY_TABLES * rows, rows):
        model.fit(data.X_test[start:][:rows], data.y_test[start:][:rows])
        losses.append(held_out_loss(model, held))
    return np.mean(losses)


def tiny_fit(container: Callable, has_penalty: bool, model: Any, data: Dataset) -> Callable:
    if has_penalty and type(model).__module__.startswith("gbdt_hist"):
        model.set_params(l2_regularization="auto")
    return partial(model.fit, container(data.X), data.y)


def tiny(
    rows: int, features: int, kind: Kind, container: str, has_penalty: bool = False
) -> Workload:
    """With `has_penalty` we keep our default L2 penalty, as LightGBM keeps its default of none."""
    return Workload(
        f"{rows}x{features}-{kind}-{container}{'-penalty' * has_penalty}",
        partial(dense, rows, features, kind, 3, TINY_TABLES * rows + TINY_TEST_ROWS),
        {"n_jobs": 1},
        metric=mean_loss_of_tables,
        prepare=partial(tiny_fit, CONTAINERS[container], has_penalty),
    )


TINY = [
    tiny(100, 10, "binary", "array"),
    tiny(110, 12, "binary", "array", has_penalty=True),
    tiny(130, 7, "regression", "pandas"),
    tiny(240, 16, "regression", "polars"),
    tiny(320, 9, "multiclass", "pandas", has_penalty=True),
    tiny(480, 25, "binary", "polars", has_penalty=True),
]
SHAPES = [
    shape("3kx30", partial(dense, 3_000, 30)),
    shape("10Mx10-10rounds", partial(dense, 10_000_000, 10), max_iter=10),
    shape("300kx1", partial(dense, 300_000, 1)),
    shape("300kx4", partial(dense, 300_000, 4)),
    shape("1kx10000-10rounds", partial(dense, 1_000, 10_000, test_rows=5_000), max_iter=10),
    shape(
        "30kx20-100classes-5rounds",
        partial(dense, 30_000, 20, "multiclass", 100, test_rows=10_000),
        max_iter=5,
    ),
    shape("4leaves", USUAL, max_leaf_nodes=4),
    shape("2000leaves-10rounds", USUAL, max_leaf_nodes=2_000, max_iter=10),
    shape("float64", partial(changed, partial(np.asarray, dtype=np.float64))),
    shape("fortran", partial(changed, np.asfortranarray)),
    shape("integers", partial(changed, integers)),
    shape("flags", partial(changed, flags)),
    shape("mostly-missing", partial(changed, partial(mostly, np.nan))),
    shape("mostly-one-value", partial(changed, partial(mostly, 1.0))),
]
REAL = [Workload(name, task.split) for name, task in TASKS.items()]

TARGETS = [
    *for_each(TINY_FIT, TINY),
    *for_each(EACH_FIT, [*SHAPES, *REAL]),
    *for_mean(MEAN_FIT, [TINY[0], *SHAPES]),
    *for_mean(MEAN_FIT, REAL),
]

if __name__ == "__main__":
    compare(__doc__, [*TINY, *SHAPES, *REAL], TARGETS)
