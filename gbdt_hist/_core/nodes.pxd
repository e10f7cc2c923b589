"""A tree's arrays as pointers. For a typed view, NumPy would spell out their fields each time."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer

from .tree cimport Leaf, Split


cdef struct Nodes:
    Split* splits
    Leaf* leaves
    Py_ssize_t n_leaves


cdef inline Nodes nodes_of(tree) except *:
    """Valid while the tree lives."""
    splits, leaves = tree.splits, tree.leaves
    return Nodes(<Split*>address_of(splits), <Leaf*>address_of(leaves), len(leaves))


cdef inline void* address_of(array) except? NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void* address = view.buf
    PyBuffer_Release(&view)
    return address
