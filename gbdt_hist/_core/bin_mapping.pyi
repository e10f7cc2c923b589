import numpy as np

MAX_EDGES: int

class BinMapper:
    def __init__(self, edges: np.ndarray, counts: np.ndarray, n_values: float = ...) -> None: ...
