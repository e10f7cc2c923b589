"""Where a split sends missing values if its leaf had none in training."""


cdef inline bint unseen_missing_goes_left(double left_count, double total_count) noexcept nogil:
    """They follow the child with more rows, and the right child on a tie."""
    return 2 * left_count > total_count
