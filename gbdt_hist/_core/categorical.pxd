from libc.stdint cimport int64_t

from .gain cimport Candidate, Cells, Criterion

cpdef enum:
    # A column with more levels than this has many.
    FEW_LEVELS = 32


cdef struct Guards:
    double min_level_count  # rarer levels stay on the right
    double smoothing  # added to a level's hessian when levels are ranked; in steps of the grid
    double level_cost  # what a column of many levels must gain for each one that is ranked
    Py_ssize_t max_left_levels
    Py_ssize_t max_one_against_rest


cdef struct Levels:
    Cells cells
    Py_ssize_t step, n_bins


cdef void split_levels(
    const Levels* levels, const Criterion* criterion, const Criterion* guarded, Guards guards,
    double to_beat, int64_t* scratch, Candidate* best,
) noexcept nogil
