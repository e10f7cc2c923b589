"""Time `fit` beside the peers on unusual shapes and types of data, and on real tasks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.dataset import Dataset
from benchmarks.goals import EACH_FIT, MEAN_FIT, TINY_FIT, for_each, for_mean
from benchmarks.measure import Workload
from benchmarks.real import TASKS
from benchmarks.report import compare
from benchmarks.synthetic import dense

USUAL = partial(dense, 150_000, 24)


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


TINY = shape("100x10", partial(dense, 100, 10), n_jobs=1)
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
    *for_each(TINY_FIT, [TINY]),
    *for_each(EACH_FIT, [*SHAPES, *REAL]),
    *for_mean(MEAN_FIT, [TINY, *SHAPES]),
    *for_mean(MEAN_FIT, REAL),
]

if __name__ == "__main__":
    compare(__doc__, [TINY, *SHAPES, *REAL], TARGETS)
