"""How a fit's time and memory grow with its size."""

from functools import partial

from benchmarks.libraries import OURS
from benchmarks.measure import Workload
from benchmarks.report import markdown, run
from benchmarks.results import Results
from benchmarks.synthetic import dense, one_hot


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


def growth_table(results: Results) -> str:
    rows = []
    for pair in TENFOLD:
        small, large = map(results.get, pair)
        ratios = large.seconds / small.seconds, large.added_bytes / small.added_bytes
        rows.append(
            [f"`{pair[1].name}`", f"{large.seconds:.3g}", *(f"{each:.1f}" for each in ratios)]
        )
    return markdown(["Workload", "Seconds", "Time over 1x", "Added memory over 1x"], rows)


if __name__ == "__main__":
    print(growth_table(run(__doc__, [workload for pair in TENFOLD for workload in pair])[1]))
