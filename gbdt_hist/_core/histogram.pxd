from libc.stdint cimport uint64_t

from .data.dataset cimport Block
from .partition.partition cimport Span


cdef void add_rows(
    const Block* block, Span span, const uint64_t* words, uint64_t* cells
) noexcept nogil
