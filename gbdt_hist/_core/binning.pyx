"""From feature values to bins."""

import numpy as np

from .dataset import aligned_zeros

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uint32_t

from .dataset cimport BLOCK_FEATURES, BYTE_BINS, LANES
from .maths cimport random_share
from .platform cimport bytes_out, doubles_out, hot_void
from .reader cimport Reader
from .threads cimport Job, Team

cdef enum:
    ROWS_AT_ONCE = 256
    # Rows that a task bins before Ctrl-C is looked for.
    ROWS_PER_PART = 131072


def sample_rows(Py_ssize_t n_rows, double share):
    """About `share` of the rows, each chosen by its number alone."""
    chosen = np.empty(n_rows, np.bool_)
    cdef uint8_t[::1] flags = chosen.view(np.uint8)
    cdef Py_ssize_t row
    with nogil:
        for row in range(n_rows):
            flags[row] = random_share(0, <uint32_t>row) < share
    return np.flatnonzero(chosen)


def find_edges(const double[::1] values, const int64_t[::1] weights, int max_bins):
    """The largest value of each bin, from sorted values without NaN. `weights` may be None."""
    distinct = np.empty(values.shape[0])
    cdef double[::1] points = distinct
    cdef int64_t[::1] masses = np.empty(values.shape[0], np.int64)
    cdef Py_ssize_t n_points = 0
    cdef const int64_t* weight = NULL
    if values.shape[0]:
        if weights is not None:
            weight = &weights[0]
        with nogil:
            n_points = merge_equal(&values[0], weight, values.shape[0], &points[0], &masses[0])
            n_points = keep_quantiles(&points[0], &masses[0], n_points, max_bins)
    return distinct[:n_points].copy()


cdef Py_ssize_t merge_equal(
    const double* values, const int64_t* weights, Py_ssize_t n_values,
    double* points, int64_t* masses,
) noexcept nogil:
    cdef Py_ssize_t i, n_points = 0
    cdef int64_t mass = 0
    for i in range(n_values):
        mass += weights[i] if weights else 1
        if i + 1 == n_values or values[i + 1] != values[i]:
            points[n_points] = values[i] + 0.0  # which of 0.0 and -0.0 sorts last is open
            masses[n_points] = mass
            n_points += 1
            mass = 0
    return n_points


cdef Py_ssize_t keep_quantiles(
    double* points, const int64_t* masses, Py_ssize_t n_points, int max_bins
) noexcept nogil:
    """Move the points that end a bin to the front, and count them.

    A heavy point, which fills a bin by itself, gets one. The others share the remaining bins
    evenly, so that a column of mostly one value keeps its detail elsewhere.
    """
    cdef int64_t light_mass = 0, light_bins = max_bins, filled = 0, heavy
    cdef Py_ssize_t i, n_edges = 0
    if n_points <= max_bins:
        return n_points
    for i in range(n_points):
        light_mass += masses[i]
    heavy = (light_mass + max_bins - 1) // max_bins
    for i in range(n_points):
        if masses[i] >= heavy:
            light_mass -= masses[i]
            light_bins -= 1
    for i in range(n_points - 1):
        if masses[i] < heavy:
            filled += masses[i]
            if light_bins == 1 or (filled * light_bins < light_mass and masses[i + 1] < heavy):
                continue
            light_bins -= 1
        light_mass -= filled
        filled = 0
        points[n_edges] = points[i]
        n_edges += 1
    points[n_edges] = points[n_points - 1]
    return n_edges + 1


cdef class ByteBinning(Job):
    """One task bins one block's features on one part of the rows."""

    cdef Reader reader
    cdef const double[:, ::1] edges
    cdef const uint8_t[::1] categorical
    cdef uint8_t[:, ::1] columns
    cdef uint8_t[:, :, ::1] rows
    cdef double[:, :, ::1] smallest
    cdef Py_ssize_t width, first_row, n_rows

    cdef void run(self, Py_ssize_t task, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t n_parts = self.smallest.shape[0], n_blocks = self.rows.shape[0]
        cdef Py_ssize_t part = task // n_blocks
        cdef Py_ssize_t start = self.first_row + part * self.n_rows // n_parts
        stop = self.first_row + (part + 1) * self.n_rows // n_parts
        while start < stop:
            self.bin_rows(task % n_blocks, part, start, min(ROWS_AT_ONCE, stop - start))
            start += ROWS_AT_ONCE

    cdef void bin_rows(
        self, Py_ssize_t block, Py_ssize_t part, Py_ssize_t start, Py_ssize_t n_rows
    ) noexcept nogil:
        cdef double[BLOCK_FEATURES][ROWS_AT_ONCE] values
        cdef Py_ssize_t i, j, first = block * self.width, stride = self.rows.shape[2]
        cdef Py_ssize_t width = min(self.width, self.reader.n_features - first)
        cdef uint8_t* rows = &self.rows[block, start, 0]
        cdef uint8_t* bins
        self.reader.load(first, width, start, n_rows, &values[0][0], ROWS_AT_ONCE)
        for j in range(width):
            bins = &self.columns[first + j, start]
            if self.categorical[first + j]:
                for i in range(n_rows):
                    bins[i] = <int>values[j][i] + 1
            else:
                find_bins(values[j], n_rows, &self.edges[first + j, 0], bins)
                note_smallest(values[j], bins, n_rows, &self.smallest[part, first + j, 0])
            for i in range(n_rows):
                rows[i * stride + j] = bins[i]


def bin_bytes(Reader reader, edges, categorical, Py_ssize_t width, Team team):
    """Bins by column; by block of `width` features and row; and the smallest value in each bin."""
    cdef Py_ssize_t n_blocks = (reader.n_features + width - 1) // width
    cdef Py_ssize_t n_parts = team.size if n_blocks < 4 * team.size else 1
    columns = np.empty((reader.n_features, reader.n_rows), np.uint8)
    rows = aligned_zeros((n_blocks, reader.n_rows, (width + LANES - 1) // LANES * LANES), np.uint8)
    smallest = np.full((n_parts, reader.n_features, BYTE_BINS), INFINITY)

    cdef ByteBinning job = ByteBinning()
    job.reader, job.edges, job.categorical = reader, edges, categorical.view(np.uint8)
    job.columns, job.rows, job.smallest, job.width = columns, rows, smallest, width
    with nogil:
        while job.first_row < reader.n_rows:
            job.n_rows = min(n_parts * ROWS_PER_PART, reader.n_rows - job.first_row)
            team.run(job, n_parts * n_blocks, 1)
            job.first_row += job.n_rows
    return columns, rows, smallest.min(axis=0)


cdef hot_void find_bins(
    const double* values, Py_ssize_t n_values, const double* edges, bytes_out bins
) noexcept nogil:
    """`edges[b]` is the largest value of bin `b`; from the last bin on it is infinite."""
    cdef Py_ssize_t i, below, step
    for i in range(n_values):
        below = 0
        for step in range(7, -1, -1):
            below += <Py_ssize_t>(edges[below + (1 << step)] < values[i]) << step
        bins[i] = below + (values[i] == values[i])


cdef inline void note_smallest(
    const double* values, const uint8_t* bins, Py_ssize_t n_values, doubles_out smallest
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_values):
        if values[i] < smallest[bins[i]]:
            smallest[bins[i]] = values[i]
