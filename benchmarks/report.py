"""The command line that the benchmarks share, and their Markdown tables."""

import argparse
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks.libraries import LIBRARIES, LIGHTGBM, OURS
from benchmarks.measure import Measurement, Workload, measure_all
from benchmarks.results import LOSS, OVER_FASTEST, OVER_LIGHTGBM, Figure, Results, Target

# Follows a figure that does not count, because its library fails the loss rule.
INACCURATE = "†"


def compare(
    description: str | None,
    workloads: Sequence[Workload],
    targets: Sequence[Target],
    is_fit: bool = True,
) -> None:
    """Run a benchmark beside the peers from the command line, and print the manual's tables."""
    chosen, results = run(description, workloads)
    table = fit_table if is_fit else call_table
    # The first table already marks the speeds and losses of single workloads.
    shown = OVER_FASTEST, OVER_LIGHTGBM, LOSS
    others = [each for each in targets if len(each.workloads) > 1 or each.figure not in shown]
    tables = table(chosen, targets, results), target_table(others, results)
    print(*filter(None, tables), tally(targets, results), sep="\n\n")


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
    add("--repeats", type=int, help="take the best of this many runs, for every library")
    add("--results", type=Path, help="a JSON file that keeps each workload's latest run")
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
    latest = Results()
    for workload, library, measured in measure(chosen, options.libraries, options.repeats):
        print(f"{workload}, {library}: {describe(measured)}", file=sys.stderr)
        latest.add(workload, library, measured)
        # A workload is replaced whole, so that libraries are compared only within one run.
        results.measurements |= latest.measurements
        if options.results:
            results.write(options.results)
    return chosen, results


def describe(measured: Measurement) -> str:
    if measured.lacks:
        return f"lacks {measured.lacks}"
    return f"{measured.seconds:.4g} s (best of {measured.repeats}), test loss {measured.loss:.5g}"


def fit_table(workloads: Sequence[Workload], targets: Sequence[Target], results: Results) -> str:
    rows = []
    for workload in measured_among(workloads, results):
        ours, lightgbm = results.get(workload), results.get(workload, LIGHTGBM)
        memory = f"{ours.added_bytes / 1e6:.0f} ({lightgbm.added_bytes / 1e6:.0f})"
        rows.append(
            {
                "Workload": f"`{workload.name}`",
                "Seconds": three_digits(ours.seconds),
                **speed_cells(workload, targets, results),
                "Test loss over LightGBM's": cell(LOSS, workload, targets, results),
                "Added MB (LightGBM)": memory.removesuffix(" (nan)"),
            }
        )
    return table_of(rows)


def call_table(workloads: Sequence[Workload], targets: Sequence[Target], results: Results) -> str:
    """The time of one call on a fitted model."""
    rows = [
        {
            "Workload": f"`{workload.name}`",
            "Milliseconds": three_digits(1e3 * results.get(workload).seconds / workload.calls),
            **speed_cells(workload, targets, results),
        }
        for workload in measured_among(workloads, results)
    ]
    return table_of(rows)


def table_of(rows: Sequence[dict[str, str]]) -> str:
    """A table without the columns that are empty in every row."""
    header = [name for name in next(iter(rows), {}) if any(row[name] for row in rows)]
    return markdown(header, [[row[name] for name in header] for row in rows]) if rows else ""


def measured_among(workloads: Sequence[Workload], results: Results) -> list[Workload]:
    return [workload for workload in workloads if not math.isnan(results.get(workload).seconds)]


def speed_cells(workload: Workload, targets: Sequence[Target], results: Results) -> dict[str, str]:
    """No peer is called the fastest where LightGBM is the only one that runs."""
    cells = {
        "Fastest peer": results.fastest_peer(workload) or "",
        "Speed over it": cell(OVER_FASTEST, workload, targets, results),
    }
    if set(workload.libraries) <= {OURS, LIGHTGBM}:
        cells = dict.fromkeys(cells, "")
    return cells | {"Speed over LightGBM": cell(OVER_LIGHTGBM, workload, targets, results)}


def cell(figure: Figure, workload: Workload, targets: Sequence[Target], results: Results) -> str:
    """The figure on one workload, in bold if it misses its target there."""
    text = never_flattering(figure.compute(results, workload), figure.higher_is_better)
    is_missed = any(
        not target.is_met(results)
        for target in targets
        if target.figure == figure and list(target.workloads) == [workload]
    )
    return marked(text, is_missed, figure.counts(results, workload))


def marked(text: str, is_missed: bool, counts: bool) -> str:
    if not text:
        return ""
    return (f"**{text}**" if is_missed else text) + ("" if counts else INACCURATE)


def target_table(targets: Sequence[Target], results: Results) -> str:
    """The targets that were measured, if any."""
    rows = []
    for target in targets:
        figure, workloads = target.figure, target.workloads
        if value := never_flattering(target.value(results), figure.higher_is_better):
            mean = f"geometric mean of {len(workloads)}"
            rows.append(
                [
                    figure.name,
                    f"`{workloads[0].name}`" if len(workloads) == 1 else mean,
                    f"{'at least' if figure.higher_is_better else 'at most'} {target.bound:.3g}",
                    marked(value, False, target.counts(results)),
                    verdict(target.is_met(results)),
                ]
            )
    return markdown(["Figure", "Workload", "Goal", "Measured", "Verdict"], rows) if rows else ""


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def tally(targets: Sequence[Target], results: Results) -> str:
    n_measured = sum(not math.isnan(target.value(results)) for target in targets)
    n_met = sum(target.is_met(results) for target in targets)
    return f"{n_met} met, {n_measured - n_met} missed, {len(targets) - n_measured} not measured."


def three_digits(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"


def never_flattering(value: float, higher_is_better: bool = True) -> str:
    """Round towards the worse side, so that a missed target never reads as reached."""
    if math.isnan(value):
        return ""
    precision, rounding = ("0.01", ROUND_FLOOR) if higher_is_better else ("0.001", ROUND_CEILING)
    return str(Decimal(str(value)).quantize(Decimal(precision), rounding))


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])
