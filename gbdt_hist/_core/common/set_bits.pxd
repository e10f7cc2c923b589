"""Lists the positions of a word's set bits."""

from libc.stdint cimport int32_t, uint64_t

from .platform cimport lowest_one


cdef inline void list_ones(
    uint64_t bits, int32_t first, Py_ssize_t at_once, int32_t* out
) noexcept nogil:
    """Write `first` plus each set bit's position, `at_once` at a time, which must be a constant.

    Writing a few too many costs less than a mispredicted branch.
    """
    cdef Py_ssize_t i
    while True:
        for i in range(at_once):
            out[i] = first + lowest_one(bits)
            bits &= bits - 1
        if bits == 0:
            return
        out += at_once
