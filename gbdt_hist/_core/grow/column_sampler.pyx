"""Which of the user's columns a leaf may split on: column sampling and interaction constraints.

    in_tree = a random share of the columns  # once for each tree
    allowed = union of the groups that contain every column on the path from the root
    allowed = a random share of (allowed & in_tree)
"""

import numpy as np

from libc.math cimport ceil
from libc.string cimport memcpy, memset

from ..common.maths cimport random_share


cdef class ColumnSampler:
    """A branch splits only on columns of one of `groups`, if any.

    A tree sees a random `tree_share` of the columns, and a leaf a random `share` of the tree's.
    A number for `groups` stands for all sets of that many columns. The last columns are derived
    from the user's columns `derived_from`, and count as those.
    """

    def __init__(self, Py_ssize_t n_columns, derived_from, usable, groups, double share,
                 double tree_share, bint hides, Py_ssize_t max_searches):
        self.active = groups is not None or min(share, tree_share) < 1 or hides
        if not self.active:
            return
        owners = np.array([*range(n_columns - len(derived_from)), *derived_from], np.int32)
        self.owners, self.n_derived = owners, len(derived_from)
        self.share, self.tree_share = share, tree_share
        self.usable = np.flatnonzero(np.bincount(owners[usable])).astype(np.int32)
        self.group_size = 0
        if isinstance(groups, int):
            self.group_size, groups = groups, None
        groups = [np.unique(list(group)) for group in groups or []]
        self.group_starts = np.cumsum([0, *map(len, groups)], dtype=np.int32)
        self.group_members = np.concatenate([[], *groups]).astype(np.int32)
        self.on_path, self.in_tree = np.zeros((2, n_columns), np.uint8)
        self.allowed = np.zeros((max_searches, n_columns), np.uint8)

    cdef void start_tree(self, uint32_t seed, const uint8_t* hidden) noexcept nogil:
        """Draw `in_tree`. `hidden`, if given, flags the derived columns that are left out."""
        cdef Py_ssize_t column, n_columns = self.owners.shape[0]
        cdef bint is_hidden
        memset(&self.in_tree[0], True, self.in_tree.shape[0])
        if self.tree_share < 1:
            self.keep_share(self.tree_share, seed, &self.in_tree[0])
        for column in range(n_columns - self.n_derived, n_columns):
            is_hidden = hidden != NULL and hidden[column]
            self.in_tree[column] = self.in_tree[self.owners[column]] and not is_hidden

    cdef const uint8_t* choose(
        self, int place, const int32_t* path, Py_ssize_t depth, uint32_t seed
    ) noexcept nogil:
        """Flags by column for one leaf of a batch, given the columns split on above it."""
        cdef uint8_t* allowed = &self.allowed[place, 0]
        cdef bint grouped = self.group_starts.shape[0] > 1
        cdef Py_ssize_t column, n_columns = self.owners.shape[0]
        if not (grouped or self.group_size or self.share < 1):
            return &self.in_tree[0]
        memset(allowed, not grouped, self.allowed.shape[1])
        if grouped:
            self.allow_groups(path, depth, allowed)
        elif self.group_size:
            self.limit_to_group_size(path, depth, allowed)
        for column in range(n_columns):
            allowed[column] &= self.in_tree[column]
        if self.share < 1:
            self.keep_share(self.share, seed, allowed)
        for column in range(n_columns - self.n_derived, n_columns):
            allowed[column] = allowed[self.owners[column]] & self.in_tree[column]
        return allowed

    cdef void allow_groups(
        self, const int32_t* path, Py_ssize_t depth, uint8_t* allowed
    ) noexcept nogil:
        cdef Py_ssize_t i, group, n_held, n_distinct = self.mark(path, depth, True)
        for group in range(self.group_starts.shape[0] - 1):
            n_held = 0
            for i in range(self.group_starts[group], self.group_starts[group + 1]):
                n_held += self.on_path[self.group_members[i]]
            if n_held == n_distinct:
                for i in range(self.group_starts[group], self.group_starts[group + 1]):
                    allowed[self.group_members[i]] = True
        self.mark(path, depth, False)

    cdef void limit_to_group_size(
        self, const int32_t* path, Py_ssize_t depth, uint8_t* allowed
    ) noexcept nogil:
        """Once the path has `group_size` distinct columns, allow only those."""
        if self.mark(path, depth, True) == self.group_size:
            memcpy(allowed, &self.on_path[0], self.on_path.shape[0])
        self.mark(path, depth, False)

    cdef Py_ssize_t mark(self, const int32_t* path, Py_ssize_t depth, bint flag) noexcept nogil:
        """Set `on_path` for the path's columns, and count those that changed."""
        cdef Py_ssize_t i, n_changed = 0
        for i in range(depth):
            n_changed += self.on_path[self.owners[path[i]]] != flag
            self.on_path[self.owners[path[i]]] = flag
        return n_changed

    cdef void keep_share(self, double share, uint32_t seed, uint8_t* allowed) noexcept nogil:
        """Selection sampling: every subset of the right size is equally likely."""
        cdef Py_ssize_t i, column, n_left = 0
        cdef bint kept
        for i in range(self.usable.shape[0]):
            n_left += allowed[self.usable[i]]
        cdef Py_ssize_t n_wanted = <Py_ssize_t>ceil(share * n_left)
        for i in range(self.usable.shape[0]):
            column = self.usable[i]
            if allowed[column]:
                kept = random_share(seed, i) * n_left < n_wanted
                allowed[column] = kept
                n_wanted -= kept
                n_left -= 1
