from typing import Any

import numpy as np

class CellPacker:
    format: dict
    def pack(self, words: np.ndarray) -> memoryview: ...
    def add(self, words: np.ndarray | None, message: Any) -> np.ndarray | None: ...
