from typing import Any

import numpy as np

class ForestView:
    n_trees: int
    n_outputs: int
    features: np.ndarray
    feature_positions: np.ndarray
    def __init__(self, forest: Any) -> None: ...
