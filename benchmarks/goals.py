"""The goals that several benchmarks share. A goal of one benchmark alone stands in its file."""

from collections.abc import Sequence

from benchmarks.measure import Workload
from benchmarks.results import OVER_FASTEST, OVER_LIGHTGBM, Figure, Target, on_each

# How many times as fast gbdt_hist is to be.
Speeds = dict[Figure, float]
MEAN_FIT: Speeds = {OVER_FASTEST: 4, OVER_LIGHTGBM: 6}
EACH_FIT: Speeds = {OVER_FASTEST: 3.2, OVER_LIGHTGBM: 4.5}
TINY_FIT: Speeds = {OVER_FASTEST: 1.5}  # 100 to 500 rows.
BATCH_PREDICTION: Speeds = {OVER_FASTEST: 3, OVER_LIGHTGBM: 25}


def for_each(speeds: Speeds, workloads: Sequence[Workload]) -> list[Target]:
    return [each for figure, bound in speeds.items() for each in on_each(figure, bound, workloads)]


def for_mean(speeds: Speeds, workloads: Sequence[Workload]) -> list[Target]:
    return [Target(figure, bound, workloads) for figure, bound in speeds.items()]
