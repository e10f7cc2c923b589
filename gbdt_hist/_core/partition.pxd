from libc.stdint cimport int32_t, int64_t, uint8_t

from .dataset cimport Dataset, Feature
from .threads cimport Job, Team

cdef enum:
    # How far the row loops look ahead. A list of rows may be read this far past its end.
    LOOK_AHEAD = 56


cdef struct Span:
    int32_t* rows
    Py_ssize_t n_rows


cdef class Stripes:
    cdef Py_ssize_t n_stripes, n_rows, run, room
    cdef int32_t[::1] buffer
    cdef int64_t[:, :, ::1] spans  # by stripe and leaf: the start in the buffer, and the length

    cdef Span span(self, Py_ssize_t stripe, Py_ssize_t leaf) noexcept nogil
    cdef Py_ssize_t count_rows(self, Py_ssize_t leaf) noexcept nogil


cdef class Deal(Job):
    cdef Stripes stripes


cdef class Divide(Job):
    cdef Stripes stripes
    cdef Py_ssize_t leaf, new_leaf
    cdef const void* codes
    cdef int code_size
    cdef uint8_t[::1] goes_left  # by code


cdef class Label(Job):
    cdef Stripes stripes
    cdef Py_ssize_t n_leaves
    cdef int32_t[::1] leaf_of_row


cdef class Partition:
    cdef Stripes stripes
    cdef Dataset dataset
    cdef Team team
    cdef Deal deal
    cdef Divide division
    cdef Label labelling

    cdef int reset(self) except -1 nogil
    cdef int divide(
        self, Py_ssize_t leaf, Py_ssize_t new_leaf, const Feature* feature, const uint8_t* left_bins
    ) except -1 nogil
    cdef int label(self, Py_ssize_t n_leaves) except -1 nogil
