"""A thread pool with work stealing, which runs one job at a time.

    cut the job's items into tasks, and give each thread an equal range of them
    each thread:
        run the tasks of its own range, and then any that are left in the others'
    the caller, who is thread 0, waits until no task is unfinished

The workers are Python threads, each inside one long call without the GIL. Unlike OpenMP's they
survive a fork, and they give way when cores are shared: the caller takes over any task that a
worker has not started.

The hand-over holds under Arm's memory order. The caller writes the job and then stores the ranges
with release order, and a worker acquires a range as it takes a task. A worker's results are
released when it lowers `unfinished`, which the caller acquires. A worker that goes to sleep and a
caller that assigns tasks each write one word and then read the other's, so both need a full fence.
"""

import threading
import time
from concurrent.futures import CancelledError

from .cluster import ALONE

from cpython.exc cimport PyErr_Occurred
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
)

from .platform cimport (
    monotonic_seconds,
    shared_add,
    shared_fence,
    shared_load,
    shared_store,
    shared_swap,
    spin_pause,
    yield_core,
)

cdef enum:
    # A waiting thread spins for some microseconds, which covers the gap between a tree's jobs. It
    # then yields its core for about a millisecond, which covers Python's work in a round.
    # After that it sleeps.
    N_SPINS = 300
    N_YIELDS = 1500
    # Runs in a stripe. With more and shorter ones, each core would prefetch the rows of the others.
    MAX_RUNS_EACH = 8
    # NumPy then works for tens of microseconds between taking the GIL, and its arrays stay in L2.
    ROWS_PER_CALL = 65536

# Too short for a user to notice after Ctrl-C, and long beside the cost of taking the GIL.
cdef double SECONDS_BETWEEN_SIGNAL_CHECKS = 0.05
# A thread that has not run by then was never created.
cdef double MAX_START_SECONDS = 0.25


cdef Stripes stripes_of(Py_ssize_t n_rows, int n_threads) noexcept nogil:
    cdef Py_ssize_t n_stripes = min(n_threads, max(1, 2 * n_rows // ROWS_PER_TASK))
    cdef Py_ssize_t n_runs_each = min(MAX_RUNS_EACH, n_rows // (n_stripes * ROWS_PER_TASK) + 1)
    # Runs cover whole cache lines, even in an array of one byte a row.
    cdef Py_ssize_t n_lines = max(n_rows - 1, 0) // (n_stripes * n_runs_each * 64) + 1
    return Stripes(n_stripes, n_runs_each, 64 * n_lines)


def row_slices(Py_ssize_t n_rows):
    """At least one slice. Together they cover the rows."""
    starts = range(0, max(n_rows, 1), ROWS_PER_CALL)
    return [slice(start, start + ROWS_PER_CALL) for start in starts]


cdef class Job:
    """Work on a range of items. Tasks run in any order, so no result may depend on it."""

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        pass


cdef class Team:
    """`size` threads, the caller's among them, alive for the length of a `with` block.

    Sums over rows take in those of the whole `cluster`.
    """

    def __cinit__(self, int size, cluster=ALONE):
        self.cluster = cluster
        self.workers = []
        self.states = <ThreadState*>PyMem_Calloc(size, sizeof(ThreadState))
        if self.states == NULL:
            raise MemoryError
        self.size = size
        for thread in range(1, size):
            self.states[thread].wakeup_lock = PyThread_allocate_lock()
            PyThread_acquire_lock(self.states[thread].wakeup_lock, WAIT_LOCK)

    def __dealloc__(self):
        for thread in range(1, self.size):
            PyThread_free_lock(self.states[thread].wakeup_lock)
        PyMem_Free(self.states)

    def __enter__(self):
        try:
            for thread in range(1, self.size):
                worker = threading.Thread(target=self._serve, args=(thread,), daemon=True)
                self.workers.append(worker)
                worker.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        shared_store(&self.closing, True)
        shared_fence()
        for thread in range(1, self.size):
            wake(&self.states[thread])
        while self.workers:
            worker = self.workers.pop()
            # If Ctrl-C interrupted its start, it is listed but cannot be joined until it runs.
            deadline = monotonic_seconds() + MAX_START_SECONDS
            while not worker.is_alive() and worker in threading.enumerate():
                if monotonic_seconds() > deadline:
                    break
                time.sleep(0)
            if worker.is_alive():
                worker.join()

    def map(self, function, items):
        """`[function(item) for item in items]`, for a function that mostly runs without the GIL."""
        cdef MapJob job = MapJob(function, list(items), self)
        cdef Py_ssize_t n_calls = len(job.items)
        with nogil:
            self.run(job, n_calls, 1)
        if job.errors:
            raise job.errors[0]
        return job.items

    def map_rows(self, function, Py_ssize_t n_rows):
        """`map` over the `row_slices`."""
        slices = row_slices(n_rows)
        return self.map(function, slices) if len(slices) > 1 else [function(slices[0])]

    def solo(self):
        """A team of one for a function that `map` calls. It gives up once the `map` has failed."""
        cdef SerialTeam solo = SerialTeam(1)
        solo.leader = self
        return solo

    def _serve(self, int thread):
        with nogil:
            while self.await_work(thread):
                self.work(thread)

    cdef int run(self, Job job, Py_ssize_t n_items, Py_ssize_t per_task) except -1 nogil:
        """Do `job` on all items and wait for it. Raises what a signal handler raises."""
        self.job, self.n_items, self.at_once = <void*>job, n_items, per_task
        self.tasks = Stripes(1, (n_items + per_task - 1) // per_task, per_task)
        return self.run_tasks()

    cdef int run_rows(self, Job job, Py_ssize_t n_rows) except -1 nogil:
        """As `run`, with each thread on its stripe. The job gets up to ROWS_PER_TASK at a time."""
        self.job, self.n_items, self.at_once = <void*>job, n_rows, ROWS_PER_TASK
        self.tasks = stripes_of(n_rows, self.size)
        return self.run_tasks()

    cdef int run_tasks(self) except -1 nogil:
        cdef Py_ssize_t task, waited = 0, n_tasks = self.tasks.n_stripes * self.tasks.n_runs_each
        if n_tasks <= 1 or self.size == 1:
            for task in range(n_tasks):
                self.run_task(task, 0)
        else:
            self.n_barriers += 1
            self.assign_tasks(n_tasks)
            self.work(0)
            while shared_load(&self.unfinished):
                idle(waited)
                waited += 1
                if waited > N_SPINS:
                    check_for_interrupt(self)
        if shared_load(&self.cancelled):
            shared_store(&self.cancelled, False)
            return -1 if is_raising() else 0
        return 0

    cdef void assign_tasks(self, Py_ssize_t n_tasks) noexcept nogil:
        # Jobs of one size give a thread the same range, whose data is then in its cache.
        cdef int64_t thread, n_busy = min(self.size, n_tasks)
        shared_store(&self.unfinished, n_tasks)
        for thread in range(n_busy):
            shared_store(
                &self.states[thread].task_range,
                ((thread + 1) * n_tasks // n_busy) << 32 | thread * n_tasks // n_busy,
            )
        shared_fence()
        for thread in range(n_busy):
            wake(&self.states[thread])

    cdef void work(self, int thread) noexcept nogil:
        """Do this thread's share of the tasks, then what is left of the others'."""
        cdef int64_t task_range, done = 0
        cdef ThreadState* state
        cdef int offset
        for offset in range(self.size):
            state = &self.states[(thread + offset) % self.size]
            while has_task(shared_load(&state.task_range)):
                task_range = shared_add(&state.task_range, 1)
                if has_task(task_range):
                    self.run_task(task_range & 0xFFFFFFFFU, thread)
                    done += 1
            if done:
                shared_add(&self.unfinished, -done)
                done = 0

    cdef void run_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t start = start_of(self.tasks, task)
        cdef Py_ssize_t stop = min(start + self.tasks.run_length, self.n_items)
        while start < stop and not shared_load(&self.cancelled):
            (<Job>self.job).run(start, min(start + self.at_once, stop), thread)
            start += self.at_once
            if thread == 0:
                check_for_interrupt(self)

    cdef bint await_work(self, int thread) noexcept nogil:
        """Wait for tasks; false when the team closes instead."""
        cdef ThreadState* state = &self.states[thread]
        cdef Py_ssize_t waited = 0
        while not has_task(shared_load(&state.task_range)):
            if shared_load(&self.closing):
                return False
            idle(waited)
            waited += 1
            if waited == N_SPINS + N_YIELDS:
                waited = 0
                shared_store(&state.asleep, True)
                shared_fence()
                # Tasks that were assigned just before the flag was set have woken no one.
                if has_task(shared_load(&state.task_range)) or shared_load(&self.closing):
                    wake(state)
                PyThread_acquire_lock(state.wakeup_lock, WAIT_LOCK)
        return True


cdef class SerialTeam(Team):
    cdef Team leader

    cdef int run_tasks(self) except -1 nogil:
        if shared_load(&self.leader.cancelled):
            with gil:
                raise CancelledError
        return Team.run_tasks(self)


cdef class MapJob(Job):
    """Replaces each item by what the function returns for it. The first error cancels the rest."""

    cdef object function
    cdef list items, errors
    cdef Team team

    def __init__(self, function, list items, Team team):
        self.function, self.items, self.team = function, items, team
        self.errors = []

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        with gil:
            try:
                self.items[start] = self.function(self.items[start])
            except BaseException as error:
                self.errors.append(error)  # Unlike an assignment, this is safe without the GIL.
                shared_store(&self.team.cancelled, True)


cdef extern from *:
    # Declared so that Cython leaves the handler's exception set, for `Team.run` to raise.
    int check_signals "PyErr_CheckSignals" ()


cdef inline void check_for_interrupt(Team team) noexcept nogil:
    if monotonic_seconds() > team.next_signal_check and not shared_load(&team.cancelled):
        team.next_signal_check = monotonic_seconds() + SECONDS_BETWEEN_SIGNAL_CHECKS
        if signal_raised():
            shared_store(&team.cancelled, True)


cdef bint signal_raised() noexcept with gil:
    return check_signals() != 0


cdef bint is_raising() noexcept with gil:
    return PyErr_Occurred() != NULL


cdef inline bint has_task(int64_t task_range) noexcept nogil:
    return (task_range & 0xFFFFFFFFU) < (task_range >> 32)


cdef inline void wake(ThreadState* state) noexcept nogil:
    if shared_load(&state.asleep) and shared_swap(&state.asleep, False):
        PyThread_release_lock(state.wakeup_lock)


cdef inline void idle(Py_ssize_t waited) noexcept nogil:
    if waited < N_SPINS:
        spin_pause()
    else:
        yield_core()
