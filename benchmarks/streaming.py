"""Fit from Parquet files in batches, beside reading the table and fitting it in memory.

Each fit has the default settings and a process of its own. Time includes reading. Memory is the
growth of the resident size, from after the imports to its peak.
"""

import argparse
import hashlib
import multiprocessing
import re
import resource
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import dataset, parquet

from benchmarks.measure import peak_memory, reset_peak_memory, seconds_of
from benchmarks.report import markdown, never_flattering, three_digits, verdict
from gbdt_hist import HistGBRegressor

FEATURES, FILE_ROWS = 40, 500_000
MAX_TIME_RATIO, MAX_MEMORY_SHARE = 1.3, 0.5
#: A cap counts address space, and so also buffers that are never touched or were given back.
CAP_SHARE = 0.625
#: By library, how it opens a folder and how it reads the whole table.
READERS = {
    "pyarrow": (dataset.dataset, lambda source: source.to_table()),
    "polars": (pl.scan_parquet, lambda source: source.collect()),
}


def write_files(folder: str, n_rows: int) -> None:
    rng = np.random.default_rng(0)
    for start in range(0, n_rows, FILE_ROWS):
        X = rng.random((FEATURES, min(FILE_ROWS, n_rows - start))) - 0.5
        y = 4 * X[0] * X[1] + np.abs(X[2]) + X[3:20].sum(axis=0) / 4 + rng.random(X.shape[1])
        table = pa.table({f"x{j}": column for j, column in enumerate(X)} | {"target": y})
        parquet.write_table(table, Path(folder, f"{start:010}.parquet"), use_dictionary=False)


def measure(
    folder: str, library: str, in_batches: bool, rounds: int, cap: int | None
) -> tuple[float, int, str]:
    """The seconds, the added bytes and a digest of the model."""
    scan, read = READERS[library]
    model = HistGBRegressor(max_iter=rounds, random_state=0)

    def fit() -> None:
        if in_batches:
            model.fit(scan(folder), "target")
        else:
            table = read(scan(folder))
            model.fit(table.drop(["target"]), table["target"])

    if cap:
        # The limit counts address space, of which importing pyarrow reserves a gigabyte.
        reserved = re.findall(r"VmData:\s*(\d+) kB", Path("/proc/self/status").read_text())
        resource.setrlimit(resource.RLIMIT_DATA, (cap + 1024 * int(reserved[0]),) * 2)
    reset_peak_memory()
    before = peak_memory()
    seconds = seconds_of(fit)
    added, nodes = peak_memory() - before, model.nodes()
    return seconds, added, hashlib.sha256(np.r_[nodes["threshold"], nodes["value"]]).hexdigest()


def in_new_process(*job: object) -> tuple[float, int, str]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, *job).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows", type=int, default=3_000_000, help="the files take 328 bytes a row"
    )
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--only", nargs="+", default=list(READERS), choices=READERS)
    parser.add_argument(
        "--capped",
        action="store_true",
        help="fit only in batches, in a process that may allocate 5/8 of the table's size",
    )
    options = parser.parse_args()
    size, rows = 8 * FEATURES * options.rows, []
    cap = int(CAP_SHARE * size) if options.capped else None
    with TemporaryDirectory() as folder:
        write_files(folder, options.rows)
        for library in options.only:
            seconds, added, digest = in_new_process(folder, library, True, options.rounds, cap)
            is_met, compared = added < MAX_MEMORY_SHARE * size, ["", "", ""]
            if not cap:
                whole = in_new_process(folder, library, False, options.rounds, None)
                is_met &= seconds <= MAX_TIME_RATIO * whole[0] and digest == whole[2]
                ratio = never_flattering(seconds / whole[0], False)
                compared = [ratio, f"{whole[1] / 1e6:.0f}", "yes" if digest == whole[2] else "no"]
            own = three_digits(seconds), f"{added / 1e6:.0f}", never_flattering(added / size, False)
            rows.append([library, *own, *compared, verdict(is_met)])
    header = ["Source", "Seconds", "Added MB", "Share of the table", "Time over the fit in memory"]
    print(markdown([*header, "Its added MB", "Same model", "Verdict"], rows))


if __name__ == "__main__":
    main()
