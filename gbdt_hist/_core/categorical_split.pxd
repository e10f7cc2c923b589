from libc.stdint cimport int64_t

from .common.gain cimport Candidate, Cells, Criterion


cpdef enum LevelRule:
    # Levels with at least `min_level_count` rows in the leaf are sorted.
    PLAIN = 0
    # Every level is sorted, however small. The gain is reduced by `level_cost` for each.
    SMALL = 1
    # As PLAIN, with the gain reduced as for SMALL. The last bin holds the rows that stand in for
    # unseen levels, and always stays on the right with the rare levels.
    MANY = 2
    # For many levels that showed no effect on their own. The gain is reduced by a further margin.
    UNPROVEN = 3


cdef struct CategoricalParams:
    double min_level_count  # rarer levels stay on the right
    double smoothing  # added to a level's hessian in its sort key; in quantized units
    double level_cost  # the gain that noise alone gives for each sorted level
    Py_ssize_t max_left_levels
    Py_ssize_t max_one_against_rest  # the most levels that are split one against the rest


cdef struct Levels:
    # One categorical feature in one histogram. `stride` is the slots from one bin to the next.
    Cells cells
    Py_ssize_t stride, n_bins
    LevelRule rule
    int64_t draw  # if not negative, a random number that picks the one split to try


cdef inline bint keeps_unseen_right(LevelRule rule) noexcept nogil:
    """Whether values unseen in training stay right with the rare levels, whatever the sizes."""
    return rule >= MANY


cdef void find_categorical_split(
    const Levels* levels, const Criterion* criterion, const Criterion* with_cat_l2,
    CategoricalParams cat_params, double to_beat, int64_t* scratch, Candidate* best,
) noexcept nogil
