"""What row sampling, feature bundling and native categories each buy, in time and test loss."""

import math
from collections.abc import Callable
from functools import partial

from benchmarks.dataset import Dataset
from benchmarks.fit import MILLION
from benchmarks.libraries import OURS
from benchmarks.measure import Workload
from benchmarks.real import TASKS, one_hot_flights
from benchmarks.report import markdown, never_flattering, run
from benchmarks.results import Results, speed_over
from benchmarks.synthetic import word_counts

ours = partial(Workload, libraries=[OURS])


def sampling(rate: float) -> list[Workload]:
    """Three ways to build each round from the same share of the rows."""
    return [
        ours(f"goss-{rate}", MILLION, {"goss_a": rate / 2, "goss_b": rate / 2}),
        ours(f"uniform-{rate}", MILLION, {"subsample": rate, "subsample_method": "uniform"}),
        ours(f"mvs-{rate}", MILLION, {"subsample": rate, "subsample_method": "mvs"}),
    ]


def bundling(name: str, data: Callable[[], Dataset]) -> list[Workload]:
    return [
        ours(f"{name}-efb-{'off' if rate is None else rate}", data, {"efb_conflict_rate": rate})
        for rate in (None, 0.0, 0.0001, 0.001, 0.01)
    ]


# The first workload of each comparison is its baseline.
COMPARISONS = {
    "Row sampling, 1M x 28": [
        ours("all-rows", MILLION),
        *(workload for rate in (0.4, 0.2, 0.1) for workload in sampling(rate)),
    ],
    "Bundling, one-hot flights": bundling("flights", one_hot_flights),
    "Bundling, 100k x 50,000 word counts": bundling("words", partial(word_counts, 100_000, 50_000)),
    "Categories, flights": [
        ours("categories-one-hot-efb-off", one_hot_flights, {"efb_conflict_rate": None}),
        ours("categories-one-hot", one_hot_flights),
        ours("categories-native", TASKS["flights_delayed"].split),
    ],
}


def table(workloads: list[Workload], results: Results) -> str:
    speed = speed_over(workloads[0])
    rows = [
        [
            f"`{workload.name}`",
            f"{measured.seconds:.3g}",
            never_flattering(speed.compute(results, workload)),
            f"{measured.loss:.5g}",
            str(measured.bundles),
        ]
        for workload in workloads
        if not math.isnan((measured := results.get(workload)).seconds)
    ]
    return markdown(["Workload", "Seconds", speed.name.capitalize(), "Test loss", "Bundles"], rows)


def main() -> None:
    chosen, results = run(__doc__, [each for group in COMPARISONS.values() for each in group])
    for title, workloads in COMPARISONS.items():
        if any(workload in chosen for workload in workloads):
            print(f"## {title}\n\n{table(workloads, results)}\n")


if __name__ == "__main__":
    main()
