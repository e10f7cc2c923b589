"""Exclusive feature bundling: features that are seldom non-zero together share a column.

    for each feature:
        add it to the first bundle whose conflicts stay within budget, or else to a new bundle

A conflict is a row on which the feature and the bundle are both non-zero. Features come as in CSC:
feature `j` is non-zero on `rows[offsets[j]:offsets[j + 1]]`.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

cdef enum:
    # Only this many of the newest bundles take more features, which keeps time and memory linear.
    MAX_OPEN = 128


cdef struct NonzeroRows:
    const int32_t* rows
    Py_ssize_t n_rows


cdef class Bundler:
    cdef uint64_t[:, ::1] taken  # a bit per row, for each open bundle
    cdef int64_t[MAX_OPEN] n_free, budgets
    cdef Py_ssize_t n_rows, budget, n_bundles, latest

    cdef Py_ssize_t add(self, NonzeroRows feature) noexcept nogil:
        """Put a feature in the first bundle that has room for it, or else in a new one."""
        cdef Py_ssize_t bundle
        # The columns of a one-hot variable tend to be neighbours, so try the last bundle first.
        if self.n_bundles and self.try_to_add(self.latest, feature):
            return self.latest
        for bundle in range(max(0, self.n_bundles - MAX_OPEN), self.n_bundles):
            if self.try_to_add(bundle, feature):
                return bundle
        bundle = self.n_bundles % MAX_OPEN
        memset(&self.taken[bundle, 0], 0, self.taken.shape[1] * sizeof(uint64_t))
        self.n_free[bundle], self.budgets[bundle] = self.n_rows, self.budget
        self.try_to_add(self.n_bundles, feature)
        self.n_bundles += 1
        return self.latest

    cdef bint try_to_add(self, Py_ssize_t bundle, NonzeroRows feature) noexcept nogil:
        cdef Py_ssize_t i, n_conflicts = 0, index = bundle % MAX_OPEN
        cdef uint64_t* taken = &self.taken[index, 0]
        # A feature loses at most half of its values, or the budget could swallow a rare one whole.
        cdef Py_ssize_t allowed = min(self.budgets[index], feature.n_rows // 2)
        if feature.n_rows > self.n_free[index] + allowed:
            return False
        for i in range(feature.n_rows):
            n_conflicts += taken[feature.rows[i] >> 6] >> (feature.rows[i] & 63) & 1
            if n_conflicts > allowed:
                return False
        for i in range(feature.n_rows):
            taken[feature.rows[i] >> 6] |= 1ULL << (feature.rows[i] & 63)
        self.budgets[index] -= n_conflicts
        self.n_free[index] -= feature.n_rows - n_conflicts
        self.latest = bundle
        return True


def find_bundles(const int64_t[::1] offsets, const int32_t[::1] rows, const Py_ssize_t[::1] order,
                 Py_ssize_t n_rows, Py_ssize_t budget):
    """Each feature's bundle, placing them in `order`. A bundle loses at most `budget` values."""
    cdef Bundler bundler = Bundler()
    cdef int32_t[::1] bundles = np.empty(order.shape[0], np.int32)
    cdef Py_ssize_t i, feature
    bundler.taken = np.empty((min(MAX_OPEN, order.shape[0]), n_rows // 64 + 1), np.uint64)
    bundler.n_rows, bundler.budget = n_rows, budget
    with nogil:
        for i in range(order.shape[0]):
            feature = order[i]
            bundles[feature] = bundler.add(
                NonzeroRows(&rows[0] + offsets[feature], offsets[feature + 1] - offsets[feature])
            )
    return bundles.base


def find_colliding(const int64_t[::1] offsets, const int32_t[::1] rows, bundles, Py_ssize_t n_rows):
    """Which features have to leave their bundles, for the others to lose no value on these rows."""
    cdef const Py_ssize_t[::1] order = np.argsort(bundles, kind="stable")
    cdef const int32_t[::1] bundle_of = bundles.astype(np.int32)
    cdef int32_t[::1] taken_by = np.full(n_rows, -1, np.int32)
    cdef unsigned char[::1] collides = np.zeros(len(bundles), np.uint8)
    cdef Py_ssize_t i, entry, feature
    with nogil:
        for i in range(order.shape[0]):
            feature = order[i]
            for entry in range(offsets[feature], offsets[feature + 1]):
                collides[feature] |= taken_by[rows[entry]] == bundle_of[feature]
            for entry in range(offsets[feature], 0 if collides[feature] else offsets[feature + 1]):
                taken_by[rows[entry]] = bundle_of[feature]
    return collides.base.view(bool)
