"""A tree's arrays as pointers. A typed memoryview would parse their dtype on every call."""

from .address cimport address_of
from .tree cimport Leaf, Split


cdef struct TreeView:
    Split* splits
    Leaf* leaves
    Py_ssize_t n_leaves


cdef inline TreeView view_of(tree) except *:
    """The pointers are valid while `tree` lives."""
    splits, leaves = tree.splits, tree.leaves
    return TreeView(<Split*>address_of(splits), <Leaf*>address_of(leaves), len(leaves))
