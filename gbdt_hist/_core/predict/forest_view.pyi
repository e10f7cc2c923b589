from typing import Any

import numpy as np

class ForestView:
    n_trees: int
    n_outputs: int
    leaf_width: int
    trees_per_round: int
    features: np.ndarray
    feature_positions: np.ndarray
    def __init__(self, forest: Any) -> None: ...
