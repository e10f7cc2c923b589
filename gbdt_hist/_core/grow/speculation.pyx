"""Chooses leaves to split speculatively, so that threads and workers synchronise less often.

Best-first growth makes the splits of the highest *priority*, which is the least gain on the path
from the root to a split. When the best leaf has not been split yet:

    batch = [that leaf]
    for other in the remaining leaves, by falling priority:
        if the tree is likely to include its split, and the batch is not full: batch.append(other)

A speculative split that never becomes the best is dropped. So speculation changes the time that a
fit takes, and never the tree.
"""

import numpy as np

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport INFINITY

from ..common.heap cimport Entry, pop, push

cdef enum:
    # Each candidate is compared with all pending speculative splits, so their number is bounded.
    MAX_SPECULATIVE = 1024

# A tree's last split is expected to have at least this share of the previous tree's last priority.
# A lower share saves steps, but wastes splits: on two tables, 0.8 took a fifteenth fewer steps than
# 1.0, and made a sixth more splits than were kept.
cdef double CUTOFF_SHARE = 0.9
# Without such an estimate, this share of the splits that are left go to leaves that exist now.
cdef double BUDGET_SHARE = 0.75


cdef class Speculation:
    """A batch has up to `max_batch` splits, and takes no further one once it has `max_work`."""

    def __cinit__(self, Py_ssize_t max_leaves, Py_ssize_t max_batch, double max_work):
        self.max_batch, self.max_work = max_batch, max_work
        self.max_speculative = min(max_leaves - 1, MAX_SPECULATIVE) if max_batch > 1 else 0
        self.work_of_node = np.empty(2 * (max_leaves + self.max_speculative))
        self.candidates.entries = <Entry*>PyMem_Calloc(self.work_of_node.shape[0], sizeof(Entry))
        self.speculative.entries = <Entry*>PyMem_Calloc(self.max_speculative + 1, sizeof(Entry))
        if self.candidates.entries == NULL or self.speculative.entries == NULL:
            raise MemoryError
        self.last_priority = INFINITY

    def __dealloc__(self):
        PyMem_Free(self.candidates.entries)
        PyMem_Free(self.speculative.entries)

    cdef void start_tree(self) noexcept nogil:
        self.candidates.size = self.speculative.size = 0
        self.cutoff = CUTOFF_SHARE * self.last_priority

    cdef void add_candidate(self, Py_ssize_t node, double priority, double work) noexcept nogil:
        self.work_of_node[node] = work
        if self.max_batch > 1:
            push(&self.candidates, Entry(priority, node))

    cdef Py_ssize_t choose_batch(
        self, Py_ssize_t node, double priority, Py_ssize_t n_remaining, Py_ssize_t* batch
    ) noexcept nogil:
        """Fill `batch` with the nodes to split now, and return their number: 0 if `node` is split.

        `n_remaining` is the number of splits that the tree still has room for, this one included.
        """
        cdef Py_ssize_t n_chosen = 1
        cdef double work = self.work_of_node[node]
        cdef Entry top
        self.last_priority = priority
        if work < 0:
            pop(&self.speculative)  # It is the top one, as splits enter the tree by priority.
            return 0
        batch[0], self.work_of_node[node] = node, -1
        while (
            self.candidates.size
            and n_chosen < self.max_batch
            and self.speculative.size < self.max_speculative
        ):
            top = self.candidates.entries[0]
            if self.work_of_node[top.index] >= 0:
                work += self.work_of_node[top.index]
                if work > self.max_work or not self.is_likely(top.key, n_remaining):
                    break
                batch[n_chosen], self.work_of_node[top.index] = top.index, -1
                n_chosen += 1
                push(&self.speculative, top)
            pop(&self.candidates)
        return n_chosen

    cdef bint is_likely(self, double priority, Py_ssize_t n_remaining) noexcept nogil:
        cdef Py_ssize_t i, n_before = 1
        for i in range(self.speculative.size):
            n_before += self.speculative.entries[i].key >= priority
        if self.last_priority < self.cutoff:  # then the estimate was too high
            return n_before < BUDGET_SHARE * n_remaining
        return n_before < n_remaining and priority >= self.cutoff
