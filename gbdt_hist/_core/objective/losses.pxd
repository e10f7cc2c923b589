cdef enum:
    LOSS_ROWS = 512


cdef class Derivatives:
    cdef void fill(
        self, Py_ssize_t output, Py_ssize_t start, Py_ssize_t n_rows,
        double* gradient, double* hessian,
    ) noexcept nogil

    cdef void add_losses(self, Py_ssize_t start, Py_ssize_t n_rows, double* losses) noexcept nogil
