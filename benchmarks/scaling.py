"""The serial share of default fits, and an estimate of their speed on 32 cores."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import polars as pl
import pyarrow as pa
import pyximport

from benchmarks.frames import table
from benchmarks.report import markdown
from gbdt_hist import HistGBClassifier, HistGBRegressor

CORES = 32
# The assumed time to start 32 threads on a job and to learn that all have finished.
BARRIER_SECONDS = 3e-6
# The time to start and to join one thread, as measured on two cores.
THREAD_SECONDS = 100e-6

LIBRARIES = {"pandas": pa.Table.to_pandas, "polars": pl.from_arrow}
# Each table, and the library that gives it to the fit unless the command line names others.
USUAL = {
    "numbers": (partial(table, 1_000_000, 28), "pandas"),
    "wide": (partial(table, 30_000, 1_000), "polars"),
    "strings": (
        partial(table, 1_000_000, 20, (3, 5, 10, 20, 30, 50, 100, 200), kind="regression"),
        "polars",
    ),
    "many-levels": (partial(table, 1_000_000, 20, (1_000, 10_000, 100_000)), "pandas"),
    "dates": (partial(table, 1_000_000, 20, dates=3, kind="regression"), "pandas"),
    "free-text": (partial(table, 500_000, 20, texts=1), "polars"),
}
ON_REQUEST = {"tenfold": (partial(table, 10_000_000, 20, (10, 100, 10_000), dates=1), "pandas")}


def seconds_of_fit(X: Any, y: np.ndarray, n_jobs: int | None) -> float:
    estimator = HistGBRegressor if y.dtype.kind == "f" else HistGBClassifier
    start = time.perf_counter()
    estimator(n_jobs=n_jobs, random_state=0).fit(X, y)
    return time.perf_counter() - start


@contextmanager
def many_cores(make_team: Callable[..., Any]) -> Iterator[None]:
    """Fits see `CORES` cores, and get their teams from `make_team`."""
    with ExitStack() as stack:
        stack.enter_context(
            mock.patch("gbdt_hist._estimators.threads._cpu_count", return_value=CORES)
        )
        for name, module in list(sys.modules.items()):
            if name.startswith("gbdt_hist._estimators.") and hasattr(module, "Team"):
                stack.enter_context(mock.patch.object(module, "Team", make_team))
        yield


def estimate(X: Any, y: np.ndarray) -> list[str]:
    from benchmarks.stopwatch import Stopwatch

    seconds_of_fit(X[:5_000], y[:5_000], 1)  # The first fit pays for imports.
    alone, stopwatch = seconds_of_fit(X, y, 1), Stopwatch()
    with many_cores(stopwatch.team):
        serial = seconds_of_fit(X, y, None) - stopwatch.shared_seconds
    n_barriers = stopwatch.n_barriers
    waits = n_barriers * BARRIER_SECONDS + stopwatch.n_started_threads * THREAD_SECONDS
    parts = serial, stopwatch.busiest.total(), waits
    shares = (f"{part / alone:.1%}" for part in parts)
    return [f"{alone:.3g}", f"{n_barriers:,}", *shares, f"{alone / sum(parts):.1f}"]


def main() -> None:
    tables = USUAL | ON_REQUEST
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[*USUAL], choices=tables)
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES)
    options = parser.parse_args()
    pyximport.install()
    rows = []
    for name in options.only:
        make_table, usual_library = tables[name]
        X, y = make_table()
        for library in options.libraries or [usual_library]:
            rows.append([name, library, *estimate(LIBRARIES[library](X), y)])
            print(*rows[-1], file=sys.stderr)
    header = ["Workload", "Frame", "One thread, s", "Barriers", "Serial", "Busiest thread", "Waits"]
    print(markdown([*header, "Estimated speed-up"], rows))


if __name__ == "__main__":
    main()
