"""How many threads a call uses."""

import math
import os
import time
from functools import lru_cache

import joblib

# Each further thread takes a smaller share of the work, and adds the same wait to every step. So
# the useful threads grow as the root of the cells (rows times features times outputs), over this.
_CELLS_FOR_ONE_THREAD = 4_000


def count_threads(n_jobs: int | None, n_cells: int) -> int:
    """`n_jobs` as in joblib. None is what the process may use, as far as the work can gain."""
    if n_jobs is None:
        return limit_threads(None, math.isqrt(n_cells // _CELLS_FOR_ONE_THREAD))
    return n_jobs if n_jobs > 0 else max(1, _cpu_count() + 1 + n_jobs)


def limit_threads(n_jobs: int | None, useful: int) -> int:
    """As many threads as are useful, up to what `n_jobs` allows."""
    if useful <= 1:
        return 1
    if n_jobs is not None:
        return min(useful, count_threads(n_jobs, 0))
    # joblib sets this in its workers. It may list a count for each level of nesting.
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return max(1, min(useful, _cpu_count(), int(limit) if limit.isdecimal() else useful))


def _cpu_count() -> int:
    return _cpu_count_at(os.getpid(), int(time.monotonic()))


@lru_cache(maxsize=1)
def _cpu_count_at(process: int, second: int) -> int:
    """joblib reads files for this. Quotas and affinity change, so it is kept only briefly."""
    return joblib.cpu_count()
