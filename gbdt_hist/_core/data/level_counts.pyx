"""Counts the rows of each level. `np.bincount` would first copy small integers to 64 bits.

    for code in codes:
        counts[code + 1] += 1

`codes` has one signed integer for each row, with -1 for a missing value.
"""

import numpy as np

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t

ctypedef fused code_t:
    int8_t
    int16_t
    int32_t
    int64_t


def count_codes(const code_t[:] codes, Py_ssize_t n_levels):
    """The rows of the code -1, and then those of each code below `n_levels`."""
    # Neighbouring rows add to different copies, so that one increment need not wait for the last.
    copies = np.zeros((2, n_levels + 1), np.int64)
    cdef int64_t[:, ::1] counts = copies
    cdef Py_ssize_t row
    with nogil:
        for row in range(codes.shape[0]):
            counts[row & 1, codes[row] + 1] += 1
    return copies[0] + copies[1]


def sum_by_code(const int64_t[::1] codes, const double[::1] values, Py_ssize_t n_codes):
    """`np.bincount`, all without the GIL. No code is missing. None counts each row as 1."""
    cdef double[::1] sums = np.zeros(n_codes)
    cdef const double* given = &values[0] if values is not None and codes.shape[0] else NULL
    cdef Py_ssize_t row
    with nogil:
        for row in range(codes.shape[0]):
            sums[codes[row]] += given[row] if given else 1
    return sums.base
