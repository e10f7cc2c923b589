"""What the kernels that read a forest share: its arrays, and a job over blocks of rows."""

import numpy as np

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc

from ..common.tree cimport Term

cdef enum:
    # A cache line. Threads' scratch memory must not share one.
    LINE_BYTES = 64

cdef object SCORE = np.dtype(np.float64), LEAF_NUMBER = np.dtype(np.int32)
cdef FlatTerm term_
cdef object FLAT_TERM = np.asarray(<FlatTerm[:1]>&term_).dtype


cdef class ForestView:
    """A forest's arrays as kernels read them. They must be valid, and must not change."""

    def __cinit__(self, forest):
        self.n_trees, self.n_outputs = forest.n_trees, forest.n_outputs
        self.splits, self.leaves = forest.splits, forest.leaves
        # Neither is left empty, so that kernels may take an address in it.
        self.levels = np.append(forest.levels, np.int32(0))
        self.ranks = forest.ranks if len(forest.ranks) else np.zeros(1, np.uint8)
        self.split_offsets, self.level_offsets = forest.split_offsets, forest.level_offsets
        split_features = forest.splits["feature"].astype(np.intp)
        self.features, self.feature_positions = unique_with_inverse(split_features)
        # A reader takes a typed view faster than an array, which shows on a few rows.
        cdef const int32_t[::1] feature_view = self.features
        self.feature_view = feature_view
        self.sparse_cache = None, None
        self.leaf_width, self.trees_per_round = forest.leaf_width, forest.trees_per_round
        self.has_terms = len(forest.terms) > 0
        self.is_plain = forest.vectors is None and not self.has_terms
        if not self.is_plain:
            self.values = np.append(forest.values, np.zeros(LANES))
        if self.has_terms:
            self.lay_out_terms(forest)

    cdef lay_out_terms(self, forest):
        terms = forest.terms
        cdef const Term[::1] given = terms
        cdef const Py_ssize_t[::1] positions = self.features.searchsorted(terms["feature"])
        cdef Py_ssize_t k
        owners = forest.term_leaves() * self.leaf_width + terms["output"]
        self.term_starts = np.bincount(owners + 1, minlength=self.values.shape[0]).cumsum()
        self.terms = np.empty(len(terms), FLAT_TERM)
        for k in range(given.shape[0]):
            self.terms[k].centre, self.terms[k].slope = given[k].centre, given[k].slope
            self.terms[k].columns = [given[k].feature, positions[k]]

    cdef Reader reader_of(self, table):
        # A sparse reader maps every column of the matrix to its position among the used features.
        # Making that map can take longer than predicting a row, so the last one is kept.
        with cython.critical_section(self):
            keys, positions = self.sparse_cache
        if keys is not None and keys == table.columns.keys():
            return Reader(table, self.feature_view, positions)
        cdef Reader reader = Reader(table, self.feature_view)
        if reader.has_sparse:
            cache = set(table.columns), reader.positions
            with cython.critical_section(self):
                self.sparse_cache = cache
        return reader


cdef tuple unique_with_inverse(features):
    """As `np.unique` with its inverse, but with no sort, which would slow a first prediction."""
    is_used = np.zeros(features.max(initial=0) + 1, bool)
    is_used[features] = True
    used, feature_positions = np.flatnonzero(is_used), np.empty(len(is_used), np.int32)
    feature_positions[used] = np.arange(len(used))
    return used.astype(np.int32), feature_positions[features]


cdef class BlockJob(Job):
    """A job whose tasks each take a block of the reader's rows through all trees in order."""

    cdef int run_all(self, Py_ssize_t block_rows, Py_ssize_t scratch_bytes, Team team) except -1:
        self.block_rows = block_rows
        self.scratch_bytes = (scratch_bytes // LINE_BYTES + 1) * LINE_BYTES
        self.memory = <char*>PyMem_Malloc(team.size * self.scratch_bytes + LINE_BYTES)
        if self.memory == NULL:
            raise MemoryError
        with nogil:
            if 0 < self.reader.n_rows <= block_rows:  # One block needs no check for signals.
                self.run(0, self.reader.n_rows, 0)
            else:
                team.run(self, self.reader.n_rows, block_rows)
        return 0

    cdef void* scratch(self, int thread) noexcept nogil:
        """This thread's memory, which starts on a cache line."""
        return self.memory + -<size_t>self.memory % <size_t>LINE_BYTES + thread * self.scratch_bytes

    cdef void copy_rows(self, RowPointers* block, double* values) noexcept nogil:
        """Fill `values`, which is used features by the block's rows, and point the block to it."""
        cdef Py_ssize_t i
        block.is_copy, block.is_float32 = True, False
        block.column_stride = block.n_rows * sizeof(double)
        self.reader.load(0, self.reader.n_features, block.start, block.n_rows, values, block.n_rows)
        for i in range(block.n_rows):
            block.rows[i] = <const char*>(values + i)

    def __dealloc__(self):
        PyMem_Free(self.memory)


cdef class PredictionJob(BlockJob):
    """Adds scores to `out` if it is float64 rows by outputs.

    Writes leaf numbers instead if it is int32 rows by trees.
    """

    cdef int start(self, ForestView trees, table, out) except -1:
        self.trees, self.reader = trees, trees.reader_of(table)
        # A typed memoryview is slow to make, which shows in the prediction of one row.
        PyObject_GetBuffer(out, &self.out, PyBUF_STRIDES | PyBUF_WRITABLE)
        self.wants_leaves = self.out.itemsize == sizeof(int32_t)
        if (
            out.dtype != (LEAF_NUMBER if self.wants_leaves else SCORE)
            or self.out.ndim != 2
            or self.out.shape[0] != self.reader.n_rows
            or self.out.shape[1] != (trees.n_trees if self.wants_leaves else trees.n_outputs)
        ):
            raise ValueError(f"{out.dtype} of shape {out.shape} cannot take this prediction.")
        return 0

    def __dealloc__(self):
        PyBuffer_Release(&self.out)
