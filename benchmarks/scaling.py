"""How a fit's time and memory grow with its size, and how far it could use 32 cores."""

import time
from functools import partial
from unittest import mock

import pyximport

from benchmarks.dataset import Dataset
from benchmarks.libraries import EQUAL_SETTINGS, OURS, build_ours
from benchmarks.measure import Workload
from benchmarks.real import TASKS
from benchmarks.report import markdown, run
from benchmarks.results import Results
from benchmarks.synthetic import dense, mixed, one_hot, word_counts

CORES = 32
# The assumed time to start 32 threads on a job and to learn that all have finished.
BARRIER_SECONDS = 3e-6


def growth_workload(name: str, data: partial, **settings: int) -> Workload:
    return Workload(name, data, {"max_iter": 20, **settings}, libraries=(OURS,))


TENFOLD = [
    (growth_workload(f"{name}-1x", small), growth_workload(f"{name}-10x", large))
    for name, small, large in [
        ("rows", partial(dense, 1_000_000, 28), partial(dense, 10_000_000, 28)),
        ("sparse-rows", partial(one_hot, 300_000, 20, 100), partial(one_hot, 3_000_000, 20, 100)),
        ("features", *(partial(dense, 20_000, n, test_rows=1_000) for n in (500, 5_000))),
        ("classes", *(partial(dense, 50_000, 20, "multiclass", n, 1_000) for n in (10, 100))),
    ]
]
THREADED = [
    Workload("1Mx28", partial(dense, 1_000_000, 28)),
    Workload("1Mx28-255leaves", partial(dense, 1_000_000, 28), {"max_leaf_nodes": 255}),
    Workload("10Mx28", partial(dense, 10_000_000, 28)),
    Workload("500kx40-mixed", partial(mixed, 500_000, 40)),
    Workload("30kx1000", partial(dense, 30_000, 1_000, test_rows=0)),
    Workload("100kx50k-words", partial(word_counts, 100_000, 50_000)),
    Workload("flights", TASKS["flights_delayed"].split),
]


def growth_table(results: Results) -> str:
    rows = []
    for pair in TENFOLD:
        small, large = map(results.get, pair)
        ratios = large.seconds / small.seconds, large.added_bytes / small.added_bytes
        rows.append([pair[1].name, f"{large.seconds:.3g}", *(f"{each:.1f}" for each in ratios)])
    return markdown(["Workload", "Seconds", "Time over 1x", "Added memory over 1x"], rows)


def seconds_of_fit(data: Dataset, settings: dict) -> float:
    start = time.perf_counter()
    build_ours(data, **settings).fit(data.X, data.y)
    return time.perf_counter() - start


def speed_up_row(workload: Workload) -> list[str]:
    from benchmarks.stopwatch import Stopwatch

    data, settings, team = workload.data(), EQUAL_SETTINGS | workload.settings, Stopwatch(CORES)
    alone = seconds_of_fit(data, settings | {"n_jobs": 1})
    with mock.patch("gbdt_hist._estimators.fitting.Team", return_value=team):
        serial = seconds_of_fit(data, settings | {"n_jobs": CORES}) - team.parallel_seconds
    parts = serial, team.busiest_seconds, team.n_barriers * BARRIER_SECONDS
    shares = (f"{part / alone:.1%}" for part in parts)
    return [workload.name, f"{alone:.3g}", *shares, f"{alone / sum(parts):.1f}"]


if __name__ == "__main__":
    _, results = run(__doc__, [workload for pair in TENFOLD for workload in pair])
    pyximport.install()
    header = ["Workload", "One thread, s", "Serial", "Busiest thread", "Barriers", "Speed-up"]
    print(growth_table(results), markdown(header, [*map(speed_up_row, THREADED)]), sep="\n\n")
