cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from ..categorical_split cimport CategoricalParams
from ..common.packed_sums cimport Format
from ..data.dataset cimport Dataset, Panel
from ..common.gain cimport Candidate, Cells, Criterion
from ..common.threads cimport Job, Team


cdef struct Search:
    # The search for the best split of one leaf.
    Py_ssize_t leaf
    uint64_t* histogram  # NULL if the leaf is too small to keep one
    bint can_split  # false if the leaf cannot be split, and is summed only for the subtraction
    Criterion numeric, categorical, with_cat_l2
    const uint8_t* allowed  # by the user's column; NULL allows all
    uint32_t seed  # of its random thresholds
    Candidate* best  # comes in with the gain to beat, and no feature
    double* gains  # if not NULL, takes each feature's best gain


@cython.final
cdef class SplitFinder(Job):
    cdef Dataset dataset
    cdef Team team
    cdef Format format
    cdef CategoricalParams cat_params
    cdef Py_ssize_t max_left_bins
    cdef Search[2] searches
    cdef int n_searches
    cdef bint subtract, random_thresholds
    cdef bint complete  # whether the histograms come with bundled and zero bins filled in
    cdef const uint8_t[::1] is_own  # by panel: whether this worker scans it
    cdef const double[::1] column_signs  # the monotone signs by the user's column
    cdef double[::1] monotone_signs  # by feature, with LANES to spare
    cdef const uint8_t[::1] level_rules  # by the user's column
    cdef Py_ssize_t[::1] task_starts  # the first panel of each task, and the end of the last
    cdef Py_ssize_t n_tasks
    cdef Candidate* candidates
    cdef int32_t[:, ::1] left_bins
    cdef int64_t[:, ::1] scratch

    cdef void plan_tasks(self) noexcept nogil
    cdef int find(self, int n_searches, bint subtract) except -1 nogil
    cdef void collect(self) noexcept nogil
    cdef void offer(self, const Candidate* found, int side) noexcept nogil
    cdef void search_histograms(self, const Panel* panel, int thread) noexcept nogil
    cdef void search_panel(
        self, const Panel* panel, const Cells* cells, int side, int thread
    ) noexcept nogil
    cdef void search_thresholds(
        self, const Panel* panel, const Cells* cells, int side, int thread
    ) noexcept nogil
    cdef void search_wide(
        self, Py_ssize_t index, const Cells* cells, int side, int thread
    ) noexcept nogil
    cdef void search_levels(
        self, Py_ssize_t index, Cells cells, Py_ssize_t lane, int side, int thread
    ) noexcept nogil
    cdef bint beats(self, double gain, Py_ssize_t feature, const Candidate* best) noexcept nogil
