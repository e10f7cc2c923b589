"""How many threads a call uses."""

import os

import joblib

# Cells (rows times features, or rows times trees) that make a further thread worth its start.
_CELLS_PER_THREAD = 8_000


def count_threads(n_jobs: int | None, n_cells: int) -> int:
    """`n_jobs` as in joblib. None is what the process may use, as far as the work can gain."""
    if n_jobs is not None:
        return n_jobs if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + n_jobs)
    useful = n_cells // _CELLS_PER_THREAD
    if useful <= 1:
        return 1
    # joblib sets this in its workers. It may list a count for each level of nesting.
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return max(1, min(useful, joblib.cpu_count(), int(limit) if limit.isdecimal() else useful))
