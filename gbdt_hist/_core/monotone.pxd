"""How a split of a monotone feature bounds the values below it."""

from .gain cimport Rules


cdef inline void part_at(double middle, double trend, Rules* left, Rules* right) noexcept nogil:
    """No value below one child may pass any value below the other. `trend` is 1 or -1."""
    (left if trend > 0 else right).upper = middle
    (right if trend > 0 else left).lower = middle
