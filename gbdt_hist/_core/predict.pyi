from typing import Any

import numpy as np

from .threads import Team

class Trees:
    n_trees: int
    n_outputs: int
    features: np.ndarray
    slots: np.ndarray
    def __init__(self, forest: Any) -> None: ...

def walk(trees: Trees, table: Any, out: np.ndarray, team: Team) -> None: ...
