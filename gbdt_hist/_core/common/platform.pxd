from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t


cdef extern from "platform.h" nogil:
    # The return type of a hot kernel. Its module is compiled once per instruction set.
    ctypedef void hot_void "HOT_VOID"

    # Pointers that alias no other argument, so that loops over them vectorise.
    ctypedef double* doubles_out "double* __restrict"
    ctypedef uint64_t* words_out "uint64_t* __restrict"
    ctypedef int32_t* ints_out "int32_t* __restrict"
    ctypedef uint8_t* bytes_out "uint8_t* __restrict"

    void prefetch(const void* address)
    void prefetch_early(const void* address)
    void spin_pause()
    void yield_core()
    double monotonic_seconds()
    int count_ones(uint64_t bits)
    int leading_zeros(uint64_t bits)  # of bits that are not all zero
    int lowest_one(uint64_t bits)
    uint64_t equal_bytes(const uint8_t* bytes, uint8_t value)
    uint64_t as_bits(double value)
    double as_double(uint64_t bits)

    # Atomics. A later load may pass a store, unless a fence stands between them. The last two
    # return the value from before.
    int64_t shared_load(int64_t* address)
    void shared_store(int64_t* address, int64_t value)
    void shared_fence()
    int64_t shared_swap(int64_t* address, int64_t value)
    int64_t shared_add(int64_t* address, int64_t value)
