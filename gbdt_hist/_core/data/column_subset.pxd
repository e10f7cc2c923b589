from libc.stdint cimport int32_t, int64_t, uint8_t

from ..common.threads cimport Job, Team
from .dataset cimport Dataset, Feature, Panel


cdef class ColumnSubset(Job):
    cdef Dataset whole
    cdef readonly Dataset dataset
    cdef Team team
    cdef Feature[::1] features
    cdef Panel[::1] panels
    cdef int64_t[::1] origins
    cdef uint8_t[::1] rows
    # Of the whole dataset's byte columns. The first `n_plain` hold one feature each.
    cdef Py_ssize_t n_plain, n_byte_blocks, n_byte_panels, n_byte_slots, max_block_panels
    cdef const int32_t[::1] lengths  # by column: its codes
    cdef const int32_t[::1] origin_columns  # by origin: its column, or -1 if not a byte column
    cdef double n_other_codes  # in a row of the other storages
    cdef Py_ssize_t n_sharers, n_copied
    cdef const Py_ssize_t* copied  # the blocks that `copy_codes` fills
    # Of the columns that are kept.
    cdef Py_ssize_t n_kept
    cdef int32_t[::1] kept
    cdef int64_t[::1] moves  # by column: how far its slots have moved

    cdef void select(self, const uint8_t* is_drawn) noexcept nogil
    cdef int copy_codes(self, const Py_ssize_t[::1] blocks) except -1 nogil
    cdef Py_ssize_t fill_panels(self) noexcept nogil
    cdef void fill_blocks(self) noexcept nogil
    cdef void move_other_regions(self, Py_ssize_t move) noexcept nogil
