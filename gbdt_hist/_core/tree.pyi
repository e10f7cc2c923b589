from typing import NamedTuple

import numpy as np

SPLIT: np.dtype
LEAF: np.dtype

class Tree(NamedTuple):
    splits: np.ndarray
    leaves: np.ndarray
    levels: np.ndarray
