"""What the kernels that read a forest share: its arrays, and a job over blocks of rows."""

import numpy as np

from cpython.buffer cimport PyBUF_STRIDES, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc

cdef enum:
    LINE_BYTES = 64

cdef object SCORE = np.dtype(np.float64), LEAF_NUMBER = np.dtype(np.int32)


cdef class Trees:
    """A forest's arrays as kernels read them. They must not change, and have been checked."""

    def __cinit__(self, forest):
        self.n_trees, self.n_outputs = forest.n_trees, forest.n_outputs
        self.splits, self.leaves = forest.splits, forest.leaves
        # Neither is left empty, so that kernels may take an address in it.
        self.levels = np.append(forest.levels, np.int32(0))
        self.ranks = forest.ranks if len(forest.ranks) else np.zeros(1, np.uint8)
        self.split_offsets, self.level_offsets = forest.split_offsets, forest.level_offsets
        self.features, self.slots = _number_used(forest.splits["feature"].astype(np.intp))
        # A reader takes this view several times faster than the array.
        cdef const int32_t[::1] feature_view = self.features
        self.feature_view = feature_view
        self.last_positions = None, None

    cdef Reader reader_of(self, table):
        # For sparse input the reader makes a table as wide as the matrix, which is worth keeping.
        keys, positions = self.last_positions
        if keys is not None and keys == table.columns.keys():
            return Reader(table, self.feature_view, positions)
        cdef Reader reader = Reader(table, self.feature_view)
        if reader.has_sparse:
            self.last_positions = set(table.columns), reader.positions
        return reader


cdef tuple _number_used(features):
    """As `np.unique` with its inverse, but with no sorting."""
    is_used = np.zeros(features.max(initial=0) + 1, bool)
    is_used[features] = True
    used, slots = np.flatnonzero(is_used), np.empty(len(is_used), np.int32)
    slots[used] = np.arange(len(used))
    return used.astype(np.int32), slots[features]


cdef class Blocks(Job):
    """One call, whose tasks each take a block of the reader's rows through all trees in order."""

    cdef int run_all(self, Py_ssize_t block_rows, Py_ssize_t scratch_bytes, Team team) except -1:
        self.block_rows = block_rows
        self.scratch_bytes = (scratch_bytes // LINE_BYTES + 1) * LINE_BYTES
        self.memory = <char*>PyMem_Malloc(team.size * self.scratch_bytes + LINE_BYTES)
        if self.memory == NULL:
            raise MemoryError
        with nogil:
            if 0 < self.reader.n_rows <= block_rows:  # Spares one row the team's look at signals.
                self.run(0, self.reader.n_rows, 0)
            else:
                team.run(self, self.reader.n_rows, block_rows)
        return 0

    cdef void* scratch(self, int thread) noexcept nogil:
        """This thread's memory, which starts on a cache line."""
        return self.memory + -<size_t>self.memory % <size_t>LINE_BYTES + thread * self.scratch_bytes

    def __dealloc__(self):
        PyMem_Free(self.memory)


cdef class Prediction(Blocks):
    """Adds to `out` if that is float64 rows by outputs, and fills it if int32 rows by trees."""

    cdef int start(self, Trees trees, table, out) except -1:
        self.trees, self.reader = trees, trees.reader_of(table)
        # A typed memoryview would add a tenth to the prediction of one row.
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
