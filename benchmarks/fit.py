"""Time `fit`, binning included, beside the peers on dense data."""

from functools import partial

from benchmarks.goals import EACH_FIT, MEAN_FIT, for_each, for_mean
from benchmarks.libraries import LIGHTGBM, OURS
from benchmarks.measure import Workload
from benchmarks.real import TASKS
from benchmarks.report import compare
from benchmarks.results import (
    LOSS,
    MEMORY,
    Target,
    speed_over,
)
from benchmarks.synthetic import dense, mixed

MILLION = partial(dense, 1_000_000, 28)
MILLION_ROWS = {
    (leaves, threads): Workload(
        f"1Mx28-{leaves}leaves-{threads}t", MILLION, {"max_leaf_nodes": leaves, "n_jobs": threads}
    )
    for leaves in (31, 255)
    for threads in (1, 2)
}
TIMED = [
    *MILLION_ROWS.values(),
    Workload("500kx40-mixed", partial(mixed, 500_000, 40)),
    Workload("1kx20-regression-1t", partial(dense, 1_000, 20, "regression"), {"n_jobs": 1}),
    Workload("10kx20-regression", partial(dense, 10_000, 20, "regression")),
    Workload("300kx20-regression", partial(dense, 300_000, 20, "regression")),
    Workload("30kx1000", partial(dense, 30_000, 1_000, test_rows=20_000)),
    Workload("200kx50-7classes", partial(dense, 200_000, 50, "multiclass", classes=7)),
    Workload("flights", TASKS["flights_delayed"].split),
]
LARGEST = Workload("2Mx40-memory", partial(dense, 2_000_000, 40), libraries=(OURS, LIGHTGBM))

TARGETS = [
    *for_each(EACH_FIT, TIMED),
    *for_mean(MEAN_FIT, TIMED),
    Target(LOSS, 1, TIMED),
    Target(speed_over(MILLION_ROWS[31, 1]), 1.8, [MILLION_ROWS[31, 2]]),
    Target(speed_over(MILLION_ROWS[255, 1]), 1.8, [MILLION_ROWS[255, 2]]),
    Target(MEMORY, 1, [LARGEST]),
]

if __name__ == "__main__":
    compare(__doc__, [*TIMED, LARGEST], TARGETS)
