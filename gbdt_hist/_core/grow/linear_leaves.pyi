import numpy as np

from ..common.tree import Tree
from .leaf_columns import LeafColumns

class LinearFitter:
    def __init__(self, columns: LeafColumns) -> None: ...
    def fit(
        self, tree: Tree, signal: float, l2: float, rate: float, growth: float
    ) -> np.ndarray: ...
    def add_to_scores(self, values: np.ndarray, scores: np.ndarray) -> None: ...
