"""Eight numbers in one register, for kernels that look values up in small tables.

Compilers do not turn `table[index]` into permutations, so these are spelt out in platform.h. Only
AVX-512 has them: a kernel tests the constant `HAS_PERMUTES`, and otherwise runs its plain loop.
"""

from libc.stdint cimport int64_t, uint8_t


cdef extern from "platform.h" nogil:
    const bint HAS_PERMUTES
    ctypedef struct doubles8:
        pass
    ctypedef struct indices8:
        pass

    doubles8 load_doubles(const double* values)
    doubles8 load_floats(const float* values)
    doubles8 same_doubles(double value)
    doubles8 add_doubles(doubles8 a, doubles8 b)
    void store_doubles(double* out, doubles8 values)
    indices8 load_indices(const uint8_t* bytes)
    indices8 same_indices(int64_t index)
    indices8 add_indices(indices8 a, indices8 b)
    void store_indices(uint8_t* out, indices8 indices)
    # A set of lanes is a byte, with a bit for each.
    uint8_t lanes_below(doubles8 a, doubles8 b)
    uint8_t lanes_of_numbers(doubles8 values)
    indices8 plus_one(indices8 indices, uint8_t lanes)
    doubles8 permute(const double* table, indices8 indices)
    doubles8 by_bit(indices8 indices, int64_t bit, doubles8 low, doubles8 high)
    doubles8 every_other(doubles8 a, doubles8 b, bint odd)


cdef enum:
    LANES = 8
    # Entries that one permutation chooses from.
    PERMUTED = 16


cdef inline doubles8 look_up(const double* table, Py_ssize_t size, indices8 indices) noexcept nogil:
    """`table[indices % size]`, for a constant size of 16, 32, 64 or 128."""
    if size == 128:
        return by_bit(indices, 64, from_64(table, indices), from_64(table + 64, indices))
    if size == 64:
        return from_64(table, indices)
    return from_32(table, indices) if size == 32 else permute(table, indices)


cdef inline doubles8 from_32(const double* table, indices8 indices) noexcept nogil:
    return by_bit(indices, 16, permute(table, indices), permute(table + 16, indices))


cdef inline doubles8 from_64(const double* table, indices8 indices) noexcept nogil:
    return by_bit(indices, 32, from_32(table, indices), from_32(table + 32, indices))


cdef inline double* aligned(double* memory) noexcept nogil:
    """The first cache line in memory that has LANES doubles to spare. A load across two is slow."""
    return <double*>((<size_t>memory + 63) & ~<size_t>63)
