"""Time `fit` with linear leaves and other special learners, beside LightGBM's matching setting."""

from functools import partial

from benchmarks.libraries import LIGHTGBM, OURS
from benchmarks.measure import Workload
from benchmarks.real import TASKS
from benchmarks.report import compare
from benchmarks.results import LOSS, LOSS_TOLERANCE, OVER_LIGHTGBM, on_each
from benchmarks.synthetic import dense, mixed

beside_lightgbm = partial(Workload, libraries=(OURS, LIGHTGBM))

SMALL = partial(dense, 3000, 16, "regression")
LARGE = partial(dense, 400_000, 32)
LINEAR = {"linear_leaves": True}
DART = {"dropout_rate": 0.1}
SMOOTH = {"path_smooth": 50.0}

WORKLOADS = [
    beside_lightgbm("linear-3kx16", SMALL, LINEAR),
    beside_lightgbm("linear-400kx32", LARGE, LINEAR),
    beside_lightgbm("linear-100kx30-missing", partial(mixed, 100_000, 30), LINEAR),
    beside_lightgbm("linear-diamonds", TASKS["diamonds"].split, LINEAR),
    beside_lightgbm("1023-bins-3kx16", SMALL, {"max_bins": 1023}),
    beside_lightgbm("65535-bins-3kx16", SMALL, {"max_bins": 65_535}),
    beside_lightgbm("4095-bins-400kx32", LARGE, {"max_bins": 4095}),
    beside_lightgbm("65535-bins-300kx8-missing", partial(mixed, 300_000, 8), {"max_bins": 65_535}),
    beside_lightgbm("dart-3kx16", SMALL, DART),
    beside_lightgbm("dart-3kx16-500rounds", SMALL, DART | {"max_iter": 500}),
    beside_lightgbm("dart-400kx32", LARGE, DART),
    beside_lightgbm("dart-diamonds", TASKS["diamonds"].split, DART),
    beside_lightgbm("path-smooth-3kx16", SMALL, SMOOTH),
    beside_lightgbm("path-smooth-400kx32", LARGE, SMOOTH),
    beside_lightgbm("path-smooth-diamonds", TASKS["diamonds"].split, SMOOTH),
]
TARGETS = [*on_each(OVER_LIGHTGBM, 2, WORKLOADS), *on_each(LOSS, LOSS_TOLERANCE, WORKLOADS)]

if __name__ == "__main__":
    compare(__doc__, WORKLOADS, TARGETS)
