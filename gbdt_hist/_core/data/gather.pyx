"""Copies the scores of some rows, on all threads.

    for place, row in zip(places, rows):
        target[:, place] = source[:, row]

Both arrays are outputs by rows. The indices must be in range, and no place may come twice.
"""

from ..common.threads cimport Job, Team


cdef class Gather(Job):
    """Each call of `copy` reads the source anew."""

    cdef const double[:, ::1] source
    cdef double[:, ::1] target
    cdef const Py_ssize_t[::1] rows, places

    def __init__(self, source, rows, target, places):
        self.source, self.rows, self.target, self.places = source, rows, target, places

    def copy(self, Team team):
        with nogil:
            team.run_rows(self, self.rows.shape[0])

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t output, i
        for output in range(self.source.shape[0]):
            for i in range(start, stop):
                self.target[output, self.places[i]] = self.source[output, self.rows[i]]
