"""How many threads a call uses."""

import math
import os
import time
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache

import joblib

from .._core.common.threads import Team

# Each further thread takes a smaller share of the work, and adds the same wait to every job. So
# the useful number of threads is sqrt(rows * features * outputs / this).
_CELLS_FOR_ONE_THREAD = 4_000
# The work that repays starting and joining one more thread for a single call.
_NANOSECONDS_PER_THREAD = 150_000
# The rows of a table that repay one more thread for reading it: about a millisecond of work.
_READ_ROWS_PER_THREAD = 2**14


def count_threads(n_jobs: int | None, n_cells: int) -> int:
    """`n_jobs` as in joblib. None is what the process may use, as far as the work can gain."""
    if n_jobs is None:
        return limit_threads(None, math.isqrt(n_cells // _CELLS_FOR_ONE_THREAD))
    return n_jobs if n_jobs > 0 else max(1, _cpu_count() + 1 + n_jobs)


def reading_team(n_jobs: int | None, n_rows: int) -> AbstractContextManager[Team | None]:
    """The threads that read a fit's table, or None for one that is quicker read without."""
    useful = n_rows // _READ_ROWS_PER_THREAD
    return Team(limit_threads(n_jobs, useful)) if useful else nullcontext()


def prediction_threads(n_jobs: int | None, n_rows: int, row_nanoseconds: float) -> int:
    """The threads worth starting to predict or explain rows that each take about so long."""
    useful = int(n_rows * row_nanoseconds / _NANOSECONDS_PER_THREAD)
    return limit_threads(n_jobs, useful if useful < n_rows else n_rows)


def limit_threads(n_jobs: int | None, useful: int) -> int:
    """As many threads as are useful, up to what `n_jobs` allows."""
    if useful <= 1:
        return 1
    if n_jobs is not None:
        return min(useful, count_threads(n_jobs, 0))
    # joblib sets this in its workers. It may list a count for each level of nesting.
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return max(1, min(useful, _cpu_count(), int(limit) if limit.isdecimal() else useful))


def allowed_cores() -> set[int]:
    """The cores on which this process may run. Only Linux binds a process to some."""
    is_bindable = hasattr(os, "sched_getaffinity")
    return os.sched_getaffinity(0) if is_bindable else set(range(os.cpu_count() or 1))


def share_of_cores(neighbours: list[set[int]]) -> int:
    """Threads for this process, given the `allowed_cores` of it and the others on its machine."""
    own, usable = allowed_cores(), _cpu_count()
    share = len(own) // sum(not own.isdisjoint(cores) for cores in neighbours)
    # Fewer usable cores than allowed ones mean a CPU quota, which is for all processes together.
    return max(1, min(share, usable // len(neighbours)) if usable < len(own) else share)


def _cpu_count() -> int:
    return _cpu_count_at(os.getpid(), int(time.monotonic()))


@lru_cache(maxsize=1)
def _cpu_count_at(process: int, second: int) -> int:
    """joblib reads files for this. Quotas and affinity change, so it is kept only briefly."""
    return joblib.cpu_count()
