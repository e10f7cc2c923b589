cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from ..categorical_split cimport CategoricalParams
from ..common.packed_sums cimport Format
from ..data.dataset cimport Dataset, Panel
from ..common.gain cimport Candidate, Cells, Criterion
from ..common.threads cimport Job, Team


cdef struct Search:
    # The search for the best split of one leaf.
    Py_ssize_t tag
    uint64_t* histogram  # NULL if the leaf is too small to keep one
    bint is_summed  # from the leaf's rows
    bint subtracts  # if `histogram` comes in as the parent's, and the sibling's is to be taken off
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
    cdef Search* searches  # in pairs of siblings, the smaller first; the root's sibling is blank
    cdef int n_searches, max_searches
    cdef bint random_thresholds
    cdef bint complete  # whether the histograms come with bundled and zero bins filled in
    cdef const uint8_t[::1] is_own  # by panel: whether this worker scans it
    cdef const double[::1] column_signs  # the monotone signs by the user's column
    cdef double[::1] monotone_signs  # by feature, with LANES to spare
    cdef const uint8_t[::1] level_rules  # by the user's column
    cdef Py_ssize_t[::1] task_starts  # the first panel of each task, and the end of the last
    cdef Py_ssize_t n_tasks
    cdef Candidate* candidates  # by thread: the best for each search, a trial, and a gap
    cdef int32_t[:, ::1] left_bins
    cdef int64_t[:, ::1] scratch

    cdef void plan_tasks(self) noexcept nogil
    cdef int find(self) except -1 nogil
    cdef Candidate* candidate(self, int thread, int place) noexcept nogil
    cdef void collect(self) noexcept nogil
    cdef void offer(self, const Candidate* found, int place) noexcept nogil
    cdef void search_histograms(self, const Panel* panel, int first, int thread) noexcept nogil
    cdef void search_panel(
        self, const Panel* panel, const Cells* cells, int place, int thread
    ) noexcept nogil
    cdef void search_thresholds(
        self, const Panel* panel, const Cells* cells, int place, int thread
    ) noexcept nogil
    cdef void search_wide(
        self, Py_ssize_t index, const Cells* cells, int place, int thread
    ) noexcept nogil
    cdef void search_levels(
        self, Py_ssize_t index, Cells cells, Py_ssize_t lane, int place, int thread
    ) noexcept nogil
    cdef bint beats(self, double gain, Py_ssize_t feature, const Candidate* best) noexcept nogil
