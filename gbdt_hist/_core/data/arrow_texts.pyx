"""Reads a column of strings through Arrow's C stream interface, on all threads.

    levels = sorted(set(column) - {None})
    codes = [-1 if text is None else levels.index(text) for text in column]

A stream gives *chunks* of rows. A chunk has a bit for each row that is not null, and then either
offsets of 4 or 8 bytes into one buffer of text, or *views* of 16 bytes. A view holds the text's
size, and either up to 12 bytes of text or the buffer and offset where it is.
"""

import numpy as np

from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..common.threads cimport ROWS_PER_TASK, Job, Team
from .distinct_texts cimport DistinctTexts, Part, add_text

cdef enum Layout:
    OFFSETS, LONG_OFFSETS, VIEWS

cdef enum:
    MAX_INLINE_BYTES = 12

cdef dict LAYOUTS = {b"u": OFFSETS, b"U": LONG_OFFSETS, b"vu": VIEWS}


# The three structures are those of Arrow's specification.
cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags, n_children
    void* children
    void* dictionary
    void (*release)(ArrowSchema*) noexcept
    void* private_data


cdef struct ArrowArray:
    int64_t length, null_count, offset, n_buffers, n_children
    const uint8_t** buffers
    void* children
    void* dictionary
    void (*release)(ArrowArray*) noexcept
    void* private_data


cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept
    void* get_last_error
    void* release
    void* private_data


def encode_texts(column, Team team):
    """The sorted distinct strings of an object with `__arrow_c_stream__`, and int32 codes."""
    cdef TextColumn job = TextColumn()
    job.open(column.__arrow_c_stream__())
    cdef Py_ssize_t n_parts = min(team.size, job.n_rows // ROWS_PER_TASK + 1)
    job.distinct, job.codes = DistinctTexts(n_parts, team), np.empty(job.n_rows, np.int32)
    with nogil:
        team.run(job, n_parts, 1)
    levels = job.distinct.sort()
    job.is_sorted = True
    with nogil:
        team.run(job, n_parts, 1)
    return levels, job.codes.base


cdef class TextColumn(Job):
    """A task first gives its rows their positions in its part, and after the sort their codes."""

    cdef ArrowArray* chunks
    cdef Py_ssize_t n_chunks, n_rows
    cdef Layout layout
    cdef DistinctTexts distinct
    cdef int32_t[::1] codes
    cdef bint is_sorted

    cdef open(self, capsule):
        cdef void* pointer = PyCapsule_GetPointer(capsule, "arrow_array_stream")
        cdef ArrowArrayStream* stream = <ArrowArrayStream*>pointer
        cdef ArrowSchema schema
        check(stream.get_schema(stream, &schema))
        format = <bytes>schema.format
        schema.release(&schema)
        self.layout = LAYOUTS[format]
        while True:
            pointer = PyMem_Realloc(self.chunks, (self.n_chunks + 1) * sizeof(ArrowArray))
            if pointer == NULL:
                raise MemoryError
            self.chunks = <ArrowArray*>pointer
            check(stream.get_next(stream, &self.chunks[self.n_chunks]))
            if self.chunks[self.n_chunks].release == NULL:
                return
            self.n_rows += self.chunks[self.n_chunks].length
            self.n_chunks += 1

    def __dealloc__(self):
        cdef Py_ssize_t index
        for index in range(self.n_chunks):
            self.chunks[index].release(&self.chunks[index])
        PyMem_Free(self.chunks)

    cdef void run(self, Py_ssize_t task, Py_ssize_t _, int thread) noexcept nogil:
        cdef Part* part = &self.distinct.parts[task]
        cdef Py_ssize_t start = task * self.n_rows // self.distinct.n_parts
        cdef Py_ssize_t stop = (task + 1) * self.n_rows // self.distinct.n_parts
        cdef Py_ssize_t index, row, first = 0
        cdef const ArrowArray* chunk
        if self.is_sorted:
            for row in range(start, stop):
                self.codes[row] = -1 if self.codes[row] < 0 else part.codes[self.codes[row]]
            return
        for index in range(self.n_chunks):
            chunk = &self.chunks[index]
            for row in range(max(start, first), min(stop, first + chunk.length)):
                self.codes[row] = add_row(part, chunk, self.layout, chunk.offset + row - first)
            first += chunk.length


cdef inline int32_t add_row(
    Part* part, const ArrowArray* chunk, Layout layout, Py_ssize_t row
) noexcept nogil:
    cdef const int32_t* words = <const int32_t*>chunk.buffers[1]
    cdef const int64_t* offsets = <const int64_t*>chunk.buffers[1]
    if chunk.buffers[0] and not chunk.buffers[0][row >> 3] >> (row & 7) & 1:
        return -1
    if layout == OFFSETS:
        return add_text(part, chunk.buffers[2] + words[row], words[row + 1] - words[row])
    if layout == LONG_OFFSETS:
        return add_text(part, chunk.buffers[2] + offsets[row], offsets[row + 1] - offsets[row])
    words += 4 * row
    if words[0] <= MAX_INLINE_BYTES:
        return add_text(part, <const uint8_t*>&words[1], words[0])
    return add_text(part, chunk.buffers[2 + words[2]] + words[3], words[0])


cdef check(int error):
    if error:
        raise OSError(error, "A column of text could not be read through Arrow's C interface.")
