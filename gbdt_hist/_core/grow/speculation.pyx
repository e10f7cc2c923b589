"""Chooses leaves to split before their turn, so that threads and workers meet less often.

Best-first growth makes the splits of the highest *priority*, which is the least gain on the path
from the root to a split. When the turn comes of a leaf that is not split yet:

    batch = [that leaf]
    for other in the remaining leaves, by falling priority:
        if other is likely to get its turn, and the batch is not full: batch.append(other)

A split whose turn never comes is dropped. So these choices change the time, and never the tree.
"""

import numpy as np

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport INFINITY

from ..common.heap cimport Entry, pop, push

cdef enum:
    # Each candidate is compared with all splits that are ahead, so their number is bounded.
    MAX_AHEAD = 1024

# A tree's last split is expected to have at least this share of the previous tree's last priority.
# On two tables 0.8 saved a step in 15 over 1.0, but made a sixth more splits than were kept.
cdef double CUTOFF_SHARE = 0.9
# Without such an estimate, this share of the splits that are left go to leaves that exist now.
cdef double BUDGET_SHARE = 0.75


cdef class Speculation:
    """A batch has up to `max_batch` splits, and takes no further one once it has `max_work`."""

    def __cinit__(self, Py_ssize_t max_leaves, Py_ssize_t max_batch, double max_work):
        self.max_batch, self.max_work = max_batch, max_work
        self.max_ahead = min(max_leaves - 1, MAX_AHEAD) if max_batch > 1 else 0
        self.works = np.empty(2 * (max_leaves + self.max_ahead))
        self.waiting.entries = <Entry*>PyMem_Calloc(self.works.shape[0], sizeof(Entry))
        self.ahead.entries = <Entry*>PyMem_Calloc(self.max_ahead + 1, sizeof(Entry))
        if self.waiting.entries == NULL or self.ahead.entries == NULL:
            raise MemoryError
        self.latest = INFINITY

    def __dealloc__(self):
        PyMem_Free(self.waiting.entries)
        PyMem_Free(self.ahead.entries)

    cdef void start_tree(self) noexcept nogil:
        self.waiting.size = self.ahead.size = 0
        self.cutoff = CUTOFF_SHARE * self.latest

    cdef void offer(self, Py_ssize_t node, double priority, double work) noexcept nogil:
        self.works[node] = work
        if self.max_batch > 1:
            push(&self.waiting, Entry(priority, node))

    cdef Py_ssize_t take_turn(
        self, Py_ssize_t node, double priority, Py_ssize_t n_left, Py_ssize_t* batch
    ) noexcept nogil:
        """Fill `batch` with the nodes to split now, and count them. None if `node` is split.

        `n_left` is the number of splits that the tree still has room for, this one included.
        """
        cdef Py_ssize_t n_chosen = 1
        cdef double work = self.works[node]
        cdef Entry top
        self.latest = priority
        if work < 0:
            pop(&self.ahead)  # Turns come by falling priority.
            return 0
        batch[0], self.works[node] = node, -1
        while self.waiting.size and n_chosen < self.max_batch and self.ahead.size < self.max_ahead:
            top = self.waiting.entries[0]
            if self.works[top.index] >= 0:
                work += self.works[top.index]
                if work > self.max_work or not self.is_likely(top.key, n_left):
                    break
                batch[n_chosen], self.works[top.index] = top.index, -1
                n_chosen += 1
                push(&self.ahead, top)
            pop(&self.waiting)
        return n_chosen

    cdef bint is_likely(self, double priority, Py_ssize_t n_left) noexcept nogil:
        cdef Py_ssize_t i, n_before = 1
        for i in range(self.ahead.size):
            n_before += self.ahead.entries[i].key >= priority
        if self.latest < self.cutoff:  # then the estimate was too high
            return n_before < BUDGET_SHARE * n_left
        return n_before < n_left and priority >= self.cutoff
