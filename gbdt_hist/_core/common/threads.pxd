from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int64_t

cdef enum:
    # Rows per task in a plain pass over the rows: worth handing out, and still within the cache.
    ROWS_PER_TASK = 8192
    # Words between the running totals of two threads, so that they share no cache line.
    THREAD_WORDS = 16


cdef struct ThreadState:
    int64_t task_range  # the thread's share of the tasks: end << 32 | next
    int64_t asleep
    PyThread_type_lock wakeup_lock
    char[104] padding  # no two states share a cache line


cdef struct Stripes:
    # Rows are cut into runs, which go in turn to one stripe for each thread. Every pass gives a
    # thread the same stripe, so its rows stay in its cache, and sorted rows still spread evenly.
    Py_ssize_t n_stripes, n_runs_each, run_length


cdef Stripes stripes_of(Py_ssize_t n_rows, int n_threads) noexcept nogil


cdef inline Py_ssize_t start_of(Stripes stripes, Py_ssize_t run) noexcept nogil:
    """Runs count through one stripe after another. The last ones may start past the rows."""
    if stripes.n_stripes > 1:
        run = run % stripes.n_runs_each * stripes.n_stripes + run // stripes.n_runs_each
    return run * stripes.run_length


cdef class Job:
    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil


cdef class Team:
    cdef readonly int size
    cdef readonly object cluster
    cdef ThreadState* states
    cdef list workers
    cdef void* job
    cdef Py_ssize_t n_items, at_once
    cdef Stripes tasks
    cdef int64_t cancelled, closing
    cdef char[128] padding  # the fields above are read while those below are written
    cdef int64_t unfinished
    cdef double next_signal_check
    cdef readonly int64_t n_barriers  # the times that the threads have waited for each other

    cdef int run(self, Job job, Py_ssize_t n_items, Py_ssize_t per_task) except -1 nogil
    cdef int run_rows(self, Job job, Py_ssize_t n_rows) except -1 nogil
    cdef int run_tasks(self) except -1 nogil
    cdef void assign_tasks(self, Py_ssize_t n_tasks) noexcept nogil
    cdef void work(self, int thread) noexcept nogil
    cdef void run_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef bint await_work(self, int thread) noexcept nogil
