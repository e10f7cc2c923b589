from libc.stdint cimport int64_t

from .common.gain cimport Candidate, Cells, Criterion


cpdef enum LevelRule:
    # Levels of enough rows in the leaf are ranked.
    PLAIN = 0
    # Every level is ranked, however small. A split pays what chance would gain on them.
    SMALL = 1
    # Levels of enough rows are ranked, and a split pays for them. The last bin holds the rows that
    # stand for unseen levels. It stays on the right with the rare levels.
    MANY = 2
    # For many levels that showed no effect on their own. A split pays more than chance would gain.
    UNPROVEN = 3


cdef struct CategoricalParams:
    double min_level_count  # rarer levels stay on the right
    double smoothing  # added to a level's hessian when levels are ranked; in steps of the grid
    double level_cost  # what chance gains for each level that is ranked
    Py_ssize_t max_left_levels
    Py_ssize_t max_one_against_rest


cdef struct Levels:
    Cells cells
    Py_ssize_t stride, n_bins
    LevelRule rule


cdef inline bint keeps_unseen_right(LevelRule rule) noexcept nogil:
    """Whether values unseen in training stay right with the rare levels, whatever the sizes."""
    return rule >= MANY


cdef void find_categorical_split(
    const Levels* levels, const Criterion* criterion, const Criterion* with_cat_l2, CategoricalParams cat_params,
    double to_beat, int64_t* scratch, Candidate* best,
) noexcept nogil
