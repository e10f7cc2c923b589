import numpy as np

from ..common.tree import Tree

def prune(tree: Tree, cost: float, leaf_of_row: np.ndarray, bounds: np.ndarray) -> Tree: ...
