# cython: language_level=3, boundscheck=False
"""Estimates the time of a fit on many threads, by timing its tasks one by one on one core.

Calls from `Team.map` cannot overlap while they hold the GIL. A timer's signal samples how often
they do, and that share of their time counts as serial.
"""

from collections import Counter

import numpy as np

from libc.signal cimport SIGALRM, signal
from libc.stdint cimport int64_t
from posix.time cimport CLOCK_MONOTONIC, ITIMER_REAL, clock_gettime, itimerval, setitimer, timespec

from gbdt_hist._core.common.threads cimport Job, Team


cdef extern from "Python.h":
    int PyGILState_Check() nogil

cdef enum:
    # A signal takes a few microseconds, so this adds about 2% to the calls that it samples.
    SAMPLE_MICROSECONDS = 200

cdef int64_t n_samples = 0, n_samples_with_gil = 0


cdef class Stopwatch:
    """Adds up the jobs of all teams that `team` has made. A job of one task is serial."""

    #: The seconds that the tasks took without the GIL, and that it took to time them.
    cdef readonly double shared_seconds
    #: By class of job, the seconds of each job's busiest thread.
    cdef readonly object busiest
    cdef readonly int64_t n_barriers, n_started_threads

    def __init__(self):
        self.busiest = Counter()
        signal(SIGALRM, take_sample)

    def team(self, *arguments):
        """Stands in for `Team`."""
        cdef TimedTeam team = TimedTeam(*arguments)
        team.stopwatch, team.loads = self, np.zeros(team.size)
        self.n_started_threads += team.size - 1
        return team


cdef class TimedTeam(Team):
    """Runs each task by itself, on behalf of the thread that would be free first."""

    cdef Stopwatch stopwatch
    #: Seconds that each simulated thread has worked on the current job.
    cdef double[::1] loads

    def __enter__(self):
        return self

    def map(self, function, items):
        sample_every(SAMPLE_MICROSECONDS)
        try:
            return Team.map(self, function, items)
        finally:
            sample_every(0)

    cdef int run_tasks(self) except -1 nogil:
        cdef Py_ssize_t task, n_tasks = self.tasks.n_stripes * self.tasks.n_runs_each
        cdef int thread
        cdef double start, first_start = seconds()
        if n_tasks <= 1 or self.size == 1:
            return Team.run_tasks(self)
        self.loads[:] = 0
        forget_samples()
        for task in range(n_tasks):
            thread, start = self.least_loaded(), seconds()
            self.run_task(task, thread)
            self.loads[thread] += seconds() - start
        cdef double gil_share = <double>n_samples_with_gil / max(n_samples, 1)
        cdef double gil_seconds = gil_share * (seconds() - first_start)
        with gil:
            name = type(<Job>self.job).__name__
            self.stopwatch.busiest[name] += (1 - gil_share) * self.largest_load()
        self.stopwatch.n_barriers += 1
        self.stopwatch.shared_seconds += seconds() - first_start - gil_seconds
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


cdef void sample_every(int microseconds) noexcept:
    """0 ends the sampling."""
    cdef itimerval timer
    timer.it_interval.tv_sec, timer.it_interval.tv_usec = 0, microseconds
    timer.it_value.tv_sec, timer.it_value.tv_usec = 0, microseconds // 2
    setitimer(ITIMER_REAL, &timer, NULL)


cdef void take_sample(int _) noexcept nogil:
    global n_samples, n_samples_with_gil
    n_samples += 1
    n_samples_with_gil += PyGILState_Check()


cdef void forget_samples() noexcept nogil:
    global n_samples, n_samples_with_gil
    n_samples = n_samples_with_gil = 0


cdef inline double seconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec + 1e-9 * now.tv_nsec
