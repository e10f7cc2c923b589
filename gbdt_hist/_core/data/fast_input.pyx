"""Fast paths for the usual lists and CSR matrices. `_input/fast_paths.py` chooses among them.

Neither raises an error. Input that they decline goes to the general reader, which names any fault.
"""

import numpy as np

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_GET_SIZE, PySequence_Fast_ITEMS
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from ..common.address cimport address_of
from ..common.platform cimport hot_void, shared_store
from ..common.threads cimport ROWS_PER_TASK, Job, Team

cdef enum:
    # Entries in an unsorted row, at most, since the search for duplicates can be quadratic.
    MAX_UNSORTED_ENTRIES = 1024
    # 64-bit words in the filter of columns seen: 8 bits for each entry of the longest such row.
    FILTER_WORDS = 128

ctypedef fused Index:
    int32_t
    int64_t

cdef object empty = np.empty, ndarray = np.ndarray, float64 = np.float64
cdef set INDEX_TYPES = {np.dtype(np.int32), np.dtype(np.int64)}
#: What kernels read with no conversion.
VALUE_TYPES = frozenset(map(np.dtype, "?bhilqBHILQfd"))


def floats_from_lists(rows, Py_ssize_t width):
    """Lists of `width` Python numbers or None as float64, if none is rounded. Otherwise None."""
    cdef Py_ssize_t i
    if type(rows) is not list or not rows or not has_width(rows[0], width):
        return None
    matrix = empty((len(rows), width))
    cdef double* out = <double*>address_of(matrix)
    for i in range(len(matrix)):
        row = rows[i]
        # Where there is no GIL, another thread could resize the row while it is read.
        with cython.critical_section(row):
            if not has_width(row, width) or not read_row(row, out + i * width):
                return None
    return matrix


cdef inline bint has_width(row, Py_ssize_t width) noexcept:
    return (type(row) is list or type(row) is tuple) and PySequence_Fast_GET_SIZE(row) == width


cdef bint read_row(row, double* out) except -1:
    cdef PyObject** cells = PySequence_Fast_ITEMS(row)
    cdef Py_ssize_t j
    cdef long long integer
    cdef int overflow
    for j in range(PySequence_Fast_GET_SIZE(row)):
        cell = <object>cells[j]
        if type(cell) is float or type(cell) is float64:
            out[j] = PyFloat_AS_DOUBLE(cell)
        elif type(cell) is int or cell is True or cell is False:
            out[j] = integer = PyLong_AsLongLongAndOverflow(cell, &overflow)
            if overflow or not -(1LL << 53) < integer < 1LL << 53:
                return False
        elif cell is None:
            out[j] = NAN
        else:
            return False
    return True


def is_readable_csr(matrix, Team team):
    """Whether kernels can read the matrix in place: valid, with no column twice in a row."""
    cdef CsrCheck job = CsrCheck.__new__(CsrCheck)
    cdef Py_ssize_t n_rows
    n_rows, job.width = matrix.shape
    if not (
        borrow(matrix.indptr, INDEX_TYPES, &job.offsets)
        and borrow(matrix.indices, INDEX_TYPES, &job.indices)
        and borrow(matrix.data, VALUE_TYPES, &job.values)
        and job.offsets.itemsize == job.indices.itemsize
        and job.offsets.shape[0] == n_rows + 1
        and job.indices.shape[0] == job.values.shape[0]
    ):
        return False
    with nogil:
        team.run(job, n_rows, ROWS_PER_TASK)
    return not job.has_fault


cdef bint borrow(array, dtypes, Py_buffer* view) except -1:
    """Whether it is a contiguous and aligned vector of one of the dtypes."""
    if type(array) is not ndarray or array.dtype not in dtypes:
        return False
    PyObject_GetBuffer(array, view, PyBUF_STRIDES)
    return (
        view.ndim == 1 and view.strides[0] == view.itemsize
        and <size_t>view.buf % <size_t>view.itemsize == 0
    )


cdef class CsrCheck(Job):
    cdef Py_buffer offsets, indices, values
    cdef Py_ssize_t width
    cdef int64_t has_fault

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        if self.offsets.itemsize == sizeof(int32_t):
            check_rows(self, <int32_t*>self.offsets.buf, <int32_t*>self.indices.buf, start, stop)
        else:
            check_rows(self, <int64_t*>self.offsets.buf, <int64_t*>self.indices.buf, start, stop)

    def __dealloc__(self):
        PyBuffer_Release(&self.offsets)
        PyBuffer_Release(&self.indices)
        PyBuffer_Release(&self.values)


cdef hot_void check_rows(
    CsrCheck job, const Index* offsets, const Index* indices, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t row, entry, first, last
    cdef Index is_out_of_order, has_fault = offsets[0] != 0
    for row in range(start, stop):
        first, last = offsets[row], offsets[row + 1]
        if not 0 <= first <= last <= job.indices.shape[0]:
            has_fault = True
        elif first < last and not has_fault:
            is_out_of_order = indices[first] < 0 or indices[last - 1] >= job.width
            for entry in range(first + 1, last):
                is_out_of_order |= indices[entry] <= indices[entry - 1]
            if is_out_of_order:
                has_fault = not is_valid_unsorted(indices + first, last - first, job.width)
        if has_fault:
            shared_store(&job.has_fault, True)
            return


cdef inline bint is_valid_unsorted(
    const Index* indices, Py_ssize_t n_entries, Py_ssize_t width
) noexcept nogil:
    """Whether a short row's columns are in range and distinct."""
    cdef uint64_t[FILTER_WORDS] seen  # columns with the same low bits share a bit
    cdef uint64_t column, word, bit
    cdef Py_ssize_t entry, earlier
    if n_entries > MAX_UNSORTED_ENTRIES:
        return False
    memset(seen, 0, sizeof(seen))
    for entry in range(n_entries):
        column = indices[entry]
        if column >= <uint64_t>width:
            return False
        word, bit = column // 64 % <uint64_t>FILTER_WORDS, 1ULL << column % 64
        if seen[word] & bit:
            for earlier in range(entry):
                if indices[earlier] == indices[entry]:
                    return False
        seen[word] |= bit
    return True
