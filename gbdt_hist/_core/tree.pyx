"""NumPy's view of the structs in tree.pxd."""

from typing import NamedTuple

import numpy as np

cdef Split split
cdef Leaf leaf
cdef Split[::1] splits = <Split[:1]>&split
cdef Leaf[::1] leaves = <Leaf[:1]>&leaf

SPLIT = np.asarray(splits).dtype
LEAF = np.asarray(leaves).dtype

Tree = NamedTuple("Tree", [("splits", np.ndarray), ("leaves", np.ndarray), ("levels", np.ndarray)])
