from typing import Any

import numpy as np

class Reader:
    n_rows: int
    n_features: int
    def __init__(self, table: Any, features: np.ndarray, positions: Any = None) -> None: ...
    def read(self) -> np.ndarray: ...

def changed_matrix() -> ValueError: ...
