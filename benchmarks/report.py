"""The command line that the benchmarks share, and their Markdown tables."""

import argparse
import math
from collections.abc import Callable, Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks.libraries import LIBRARIES
from benchmarks.measure import Measurement, Workload, measure_all
from benchmarks.results import Results, Target


def compare(description: str | None, workloads: Sequence[Workload], targets: list[Target]) -> None:
    """Run a benchmark beside the peers from the command line, and print its tables."""
    chosen, results = run(description, workloads)
    print(measurement_table(chosen, results), target_table(targets, results), sep="\n\n")


def run(
    description: str | None,
    workloads: Sequence[Workload],
    measure: Callable[..., Iterable[tuple[str, str, Measurement]]] = measure_all,
    libraries: Sequence[str] = tuple(LIBRARIES),
    on_request: Sequence[str] = (),
) -> tuple[list[Workload], Results]:
    """Measure the workloads and libraries that the command line selects."""
    names = ", ".join(workload.name for workload in workloads)
    parser = argparse.ArgumentParser(description=description, epilog=f"Workloads: {names}")
    add = parser.add_argument
    add("--only", nargs="+", default=["*"], metavar="WORKLOAD", help="names, or patterns with *")
    usual = [name for name in libraries if name not in on_request]
    add("--libraries", nargs="*", default=usual, choices=libraries, help="default: %(default)s")
    add("--repeats", type=int, default=1, help="take the best of at least this many runs")
    add("--results", type=Path, help="a JSON file that keeps measurements from run to run")
    options = parser.parse_args()

    for pattern in options.only:
        if not any(fnmatchcase(workload.name, pattern) for workload in workloads):
            parser.error(f"no workload matches {pattern!r}; choose from {names}")
    chosen = [
        workload
        for workload in workloads
        if any(fnmatchcase(workload.name, pattern) for pattern in options.only)
    ]
    results = Results()
    if options.results and options.results.exists():
        results.read(options.results)
    for measured in measure(chosen, options.libraries, options.repeats):
        results.add(*measured)
        if options.results:
            results.write(options.results)
    return chosen, results


def measurement_table(workloads: Sequence[Workload], results: Results) -> str:
    rows = []
    for workload in workloads:
        for library in workload.libraries:
            measured = results.get(workload, library)
            if measured.lacks:
                rows.append([workload.name, library, f"lacks {measured.lacks}", "", "", "", ""])
            elif not math.isnan(measured.seconds):
                fastest = library == results.fastest_peer(workload)
                rows.append(
                    [
                        workload.name,
                        f"{library} (fastest peer)" if fastest else library,
                        f"{measured.seconds:.4g}",
                        f"{measured.loss:.5g}",
                        f"{measured.added_bytes / 1e6:.0f}",
                        never_flattering(results.over_fastest(workload, library)),
                        never_flattering(results.over_lightgbm(workload, library)),
                    ]
                )
    speeds = ["Speed over fastest peer", "Speed over LightGBM"]
    return markdown(["Workload", "Library", "Seconds", "Test loss", "Added MB", *speeds], rows)


def target_table(targets: Sequence[Target], results: Results) -> str:
    measured = [target for target in targets if not math.isnan(target.value(results))]
    rows = [
        [
            target.figure.name,
            target.workloads[0].name if len(target.workloads) == 1 else "geometric mean",
            f"{'at least' if target.figure.higher_is_better else 'at most'} {target.bound:g}",
            never_flattering(target.value(results), target.figure.higher_is_better),
            "met" if target.is_met(results) else "**missed**",
        ]
        for target in measured
    ]
    met = sum(target.is_met(results) for target in measured)
    return (
        f"{markdown(['Figure', 'Workload', 'Target', 'Measured', 'Verdict'], rows)}\n\n"
        f"{met} met, {len(measured) - met} missed, {len(targets) - len(measured)} not measured."
    )


def never_flattering(value: float, higher_is_better: bool = True) -> str:
    """Round towards the worse side, so that a missed target never reads as reached."""
    if math.isnan(value):
        return ""
    step, rounding = ("0.01", ROUND_FLOOR) if higher_is_better else ("0.001", ROUND_CEILING)
    return str(Decimal(str(value)).quantize(Decimal(step), rounding))


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])
