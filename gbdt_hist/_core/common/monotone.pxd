"""How a split of a monotone feature bounds the values below it."""

from .gain cimport LeafRules


cdef inline void bound_children(
    double middle, double monotone_sign, LeafRules* left, LeafRules* right
) noexcept nogil:
    """Keep the two subtrees' values on opposite sides of `middle`. `monotone_sign` is 1 or -1."""
    (left if monotone_sign > 0 else right).upper = middle
    (right if monotone_sign > 0 else left).lower = middle
