cdef double shrunk(double value, double rate, double growth) noexcept
