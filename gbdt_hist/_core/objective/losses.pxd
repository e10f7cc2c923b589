cdef enum:
    # Rows in one pass: few enough that their scratch arrays stay in the first-level cache.
    LOSS_ROWS = 512


cdef class Derivatives:
    cdef void fill(
        self, Py_ssize_t output, Py_ssize_t start, Py_ssize_t n_rows,
        double* gradient, double* hessian,
    ) noexcept nogil

    cdef void add_losses(self, Py_ssize_t start, Py_ssize_t n_rows, double* losses) noexcept nogil

    cdef void add_output_losses(
        self, Py_ssize_t output, Py_ssize_t start, Py_ssize_t n_rows, double* losses
    ) noexcept nogil
