from libc.stdint cimport uint64_t

from .data.dataset cimport Block


cdef void add_marginals(const Block* block, const uint64_t* joint, uint64_t* cells) noexcept nogil
