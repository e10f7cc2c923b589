"""The lowest and highest finite value of each feature of a table, on all workers."""

import numpy as np

cimport cython
from libc.math cimport INFINITY, fabs

from .reader cimport Reader, first_entry, position_of, stored_row, value_at
from ..common.threads cimport Job, Team

cdef enum:
    # Few enough for the rows of a row-major table to stay in cache for all its features.
    ROWS_AT_ONCE = 256
    CHUNK_ROWS = 16 * ROWS_AT_ONCE


def find_extremes(Reader reader, Team team):
    """Features by (low, high). Without a finite value they are infinity and minus infinity."""
    cdef Extremes job = Extremes()
    cdef Py_ssize_t j, n = reader.n_features
    bounds, n_read = np.full((team.size, n, 2), -np.inf), np.zeros((team.size, n), np.intp)
    job.reader, job.bounds, job.n_read = reader, bounds, n_read
    job.dense = np.array([j for j in range(n) if reader.columns[j].data != NULL], np.intp)
    with nogil:
        team.run(job, reader.n_rows, CHUNK_ROWS)
    bounds = bounds.max(axis=0)
    # The rows that a sparse column does not store are zeros.
    has_zeros = n_read.sum(axis=0) < reader.n_rows
    bounds[has_zeros] = bounds[has_zeros].clip(0)
    return team.cluster.max(bounds) * [-1, 1]


@cython.final
cdef class Extremes(Job):
    cdef Reader reader
    cdef Py_ssize_t[::1] dense  # the features that are not in the sparse matrix
    cdef double[:, :, ::1] bounds  # by thread and feature: the maxima of -value and of value
    cdef Py_ssize_t[:, ::1] n_read  # by thread and feature

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef double[ROWS_AT_ONCE] values
        cdef Py_ssize_t i, j, row, entry, size, first = start
        while first < stop:
            size = min(ROWS_AT_ONCE, stop - first)
            for j in range(self.dense.shape[0]):
                self.reader.load_dense(self.dense[j], first, size, values)
                self.add(self.dense[j], values, size, thread)
            first += size
        for i in range(start, stop if self.reader.has_sparse else start):
            row = stored_row(self.reader, i)
            for entry in range(first_entry(self.reader, row), first_entry(self.reader, row + 1)):
                j, values[0] = position_of(self.reader, entry), value_at(self.reader.stored, entry)
                if j >= 0:
                    self.add(j, values, 1, thread)

    cdef inline void add(
        self, Py_ssize_t feature, const double* values, Py_ssize_t size, int thread
    ) noexcept nogil:
        cdef double* bounds = &self.bounds[thread, feature, 0]
        cdef double negated = bounds[0], high = bounds[1]
        cdef Py_ssize_t i
        for i in range(size):
            if fabs(values[i]) < INFINITY:
                negated, high = max(negated, -values[i]), max(high, values[i])
        bounds[0], bounds[1] = negated, high
        self.n_read[thread, feature] += size
