from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from ..common.threads cimport Job, Team


cdef struct Text:
    const uint8_t* bytes  # UTF-8, whose order is that of Python's strings
    int64_t size
    uint64_t key  # a hash while it is in a table, and then its first bytes
    int32_t* rank  # where the sort leaves its place among the distinct texts of its bucket


cdef struct Part:
    Text* texts  # in the order in which they were first added
    int32_t* table  # open addressing: 1 more than a position in `texts`, or 0
    int64_t n_texts, n_slots
    int32_t* buckets  # by text
    int32_t* codes  # by text: its place among all distinct texts, once they are sorted
    bint is_out_of_memory
    char[72] padding  # no two parts share a cache line


cdef int32_t add_text(Part* part, const uint8_t* bytes, int64_t size) noexcept nogil


cdef class DistinctTexts(Job):
    cdef Team team
    cdef Part* parts
    cdef Py_ssize_t n_parts
    cdef int phase
    cdef Text* splitters
    cdef Text* merged  # all parts' texts, by bucket
    cdef int64_t[:, ::1] places  # by part and bucket: a count of texts, then a place in `merged`
    cdef int64_t[::1] starts  # by bucket, in `merged`
    cdef int64_t[::1] first_codes  # by bucket: a count of distinct texts, then the sum of earlier

    cdef sort(self)
    cdef void choose_splitters(self, Py_ssize_t n_texts) noexcept
    cdef run_phase(self, int phase)
    cdef void assign_buckets(self, Py_ssize_t index) noexcept nogil
    cdef void sort_bucket(self, Py_ssize_t bucket) noexcept nogil
    cdef decode(self)
