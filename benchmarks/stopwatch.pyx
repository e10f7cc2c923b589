# cython: language_level=3, boundscheck=False
"""Estimates the time of a fit on many threads, by timing its tasks one by one on one core."""

import numpy as np

from libc.stdint cimport int64_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from gbdt_hist._core.common.threads cimport Team


cdef class Stopwatch(Team):
    """Runs each task by itself, on behalf of the thread that would be free first."""

    #: Seconds in jobs of several tasks: of all their tasks, and of each job's busiest thread.
    cdef readonly double parallel_seconds, busiest_seconds
    cdef readonly int64_t n_barriers
    #: Seconds that each simulated thread has worked on the current job.
    cdef double[::1] loads

    def __enter__(self):
        self.loads = np.zeros(self.size)
        return self

    cdef int run_tasks(self) except -1 nogil:
        cdef Py_ssize_t task, n_tasks = self.tasks.n_stripes * self.tasks.n_runs_each
        cdef int thread
        cdef double start, first_start = seconds()
        self.loads[:] = 0
        for task in range(n_tasks):
            thread, start = self.least_loaded(), seconds()
            self.run_task(task, thread)
            self.loads[thread] += seconds() - start
        if n_tasks > 1:
            self.parallel_seconds += seconds() - first_start
            self.busiest_seconds += self.largest_load()
            self.n_barriers += 1
        return 0

    cdef int least_loaded(self) noexcept nogil:
        cdef int thread, least = 0
        for thread in range(self.size):
            least = thread if self.loads[thread] < self.loads[least] else least
        return least

    cdef double largest_load(self) noexcept nogil:
        cdef double largest = 0
        cdef int thread
        for thread in range(self.size):
            largest = max(largest, self.loads[thread])
        return largest


cdef inline double seconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec + 1e-9 * now.tv_nsec
