"""Bins dense features, and stores their codes.

    for each feature and row:
        columns[feature, row] = 1 + level if the feature is categorical, else the value's bin
        smallest[feature, bin] = min(smallest[feature, bin], value)

The table is read in tiles, so that a row-major table is fetched from memory only once.
"""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t

from .dataset cimport BYTES, Feature, code_t
from ..bin_mapping cimport BinMapper
from ..common.platform cimport doubles_out
from .reader cimport Reader
from ..common.threads cimport Job, Team

cdef enum:
    # A tile is 64 KB of doubles, which stay in the cache until they are binned.
    ROWS_AT_ONCE = 256
    FEATURES_AT_ONCE = 32
    # Rows that a task bins before Ctrl-C is looked for.
    ROWS_PER_PART = 131072


cdef class DenseBinning(Job):
    """One task bins a group of features on one part of the rows."""

    cdef Reader reader
    cdef const Feature[::1] features
    cdef BinMapper mapper
    cdef const int32_t[::1] codes
    cdef uint8_t[:, ::1] byte_columns, wide_columns
    cdef double[:, ::1] smallest  # by part and bin
    cdef Py_ssize_t n_groups, first_row, n_rows

    cdef void run(self, Py_ssize_t task, Py_ssize_t stop, int thread) noexcept nogil:
        cdef double[FEATURES_AT_ONCE][ROWS_AT_ONCE] values
        cdef Py_ssize_t n_parts = self.smallest.shape[0], part = task // self.n_groups
        cdef Py_ssize_t j, n_rows, first = task % self.n_groups * FEATURES_AT_ONCE
        cdef Py_ssize_t width = min(FEATURES_AT_ONCE, self.reader.n_features - first)
        cdef Py_ssize_t start = self.first_row + part * self.n_rows // n_parts
        stop = self.first_row + (part + 1) * self.n_rows // n_parts
        while start < stop:
            n_rows = min(ROWS_AT_ONCE, stop - start)
            self.reader.load(first, width, start, n_rows, &values[0][0], ROWS_AT_ONCE)
            for j in range(width):
                self.store(first + j, part, values[j], start, n_rows)
            start += n_rows

    cdef void store(
        self, Py_ssize_t index, Py_ssize_t part, const double* values, Py_ssize_t start,
        Py_ssize_t n_rows,
    ) noexcept nogil:
        cdef const Feature* feature = &self.features[index]
        cdef int32_t missing = self.codes[feature.first_bin]
        cdef double* smallest = &self.smallest[part, feature.first_bin]
        cdef int32_t[ROWS_AT_ONCE] bins
        cdef uint8_t* column
        if feature.storage == BYTES:
            column = &self.byte_columns[feature.column, start]
            if feature.categorical:
                bin_levels(values, n_rows, column)
            else:
                self.mapper.find_bins(index, values, n_rows, column)
                update_smallest(values, column, n_rows, smallest)
            return
        if feature.categorical:
            bin_levels(values, n_rows, <uint32_t*>bins)
        else:
            self.mapper.find_wide_bins(index, values, n_rows, bins)
            update_smallest(values, <const uint32_t*>bins, n_rows, smallest)
        column = &self.wide_columns[feature.column, 0]
        if self.wide_columns.shape[1] == 2 * self.reader.n_rows:
            code_bins(bins, n_rows, missing, <uint16_t*>column + start)
        else:
            code_bins(bins, n_rows, missing, <uint32_t*>column + start)


def bin_dense(Reader reader, features, BinMapper mapper, codes, byte_columns, wide_columns,
              Team team):
    """Fill the columns of features that have one to themselves. `codes` is by bin.

    Returns the smallest value in each bin, which is infinite for the bins of other features.
    """
    cdef DenseBinning job = DenseBinning()
    job.n_groups = (reader.n_features + FEATURES_AT_ONCE - 1) // FEATURES_AT_ONCE
    # Threads divide the rows too, as far as it takes to even out the load with 4 tasks each.
    cdef Py_ssize_t n_parts = min(team.size, (4 * team.size - 1) // max(job.n_groups, 1) + 1)
    job.reader, job.features, job.mapper, job.codes = reader, features, mapper, codes
    job.byte_columns, job.wide_columns = byte_columns, wide_columns.view(np.uint8)
    job.smallest = smallest = np.full((n_parts, len(codes)), INFINITY)
    with nogil:
        while job.first_row < reader.n_rows:
            job.n_rows = min(n_parts * ROWS_PER_PART, reader.n_rows - job.first_row)
            team.run(job, n_parts * job.n_groups, 1)
            job.first_row += job.n_rows
    return smallest.min(axis=0)


cdef inline void bin_levels(const double* levels, Py_ssize_t n_rows, code_t* bins) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        bins[i] = 1 + <int32_t>levels[i]


cdef inline void code_bins(
    const int32_t* bins, Py_ssize_t n_rows, int32_t missing, code_t* column
) noexcept nogil:
    """A feature's codes follow that of its missing values."""
    cdef Py_ssize_t i
    for i in range(n_rows):
        column[i] = missing + bins[i]


cdef class RowMajor(Job):
    cdef const uint8_t[:, ::1] columns
    cdef uint8_t[:, ::1] rows
    cdef Py_ssize_t code_size

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t column, stride = self.rows.shape[1] // self.code_size
        cdef const uint8_t* source
        cdef uint8_t* target
        for column in range(self.columns.shape[0]):
            source = &self.columns[column, start * self.code_size]
            target = &self.rows[start, column * self.code_size]
            if self.code_size == 1:
                copy_strided(source, stop - start, target, stride)
            elif self.code_size == 2:
                copy_strided(<const uint16_t*>source, stop - start, <uint16_t*>target, stride)
            else:
                copy_strided(<const uint32_t*>source, stop - start, <uint32_t*>target, stride)


cdef inline void copy_strided(
    const code_t* source, Py_ssize_t n_rows, code_t* target, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        target[i * stride] = source[i]


def row_major(columns, rows, Team team):
    """Copy `columns`, transposed, into the start of each of `rows`."""
    cdef RowMajor job = RowMajor()
    cdef Py_ssize_t n_rows = columns.shape[1]
    job.columns, job.rows = columns.view(np.uint8), rows.view(np.uint8)
    job.code_size = columns.itemsize
    with nogil:
        team.run(job, n_rows, 4 * ROWS_AT_ONCE)


cdef inline void update_smallest(
    const double* values, const code_t* bins, Py_ssize_t n_values, doubles_out smallest
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_values):
        if values[i] < smallest[bins[i]]:
            smallest[bins[i]] = values[i]
