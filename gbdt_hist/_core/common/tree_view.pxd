"""A tree's arrays as pointers. For a typed view, NumPy would spell out their fields each time."""

from .address cimport address_of
from .tree cimport Leaf, Split


cdef struct TreeView:
    Split* splits
    Leaf* leaves
    Py_ssize_t n_leaves


cdef inline TreeView view_of(tree) except *:
    """Valid while the tree lives."""
    splits, leaves = tree.splits, tree.leaves
    return TreeView(<Split*>address_of(splits), <Leaf*>address_of(leaves), len(leaves))
