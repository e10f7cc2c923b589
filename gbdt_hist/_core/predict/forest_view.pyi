from typing import Any

import numpy as np

class Trees:
    n_trees: int
    n_outputs: int
    features: np.ndarray
    slots: np.ndarray
    def __init__(self, forest: Any) -> None: ...
