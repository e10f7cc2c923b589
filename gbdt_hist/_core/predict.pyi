from typing import Any

import numpy as np

from .threads import Team

def add_leaf_values(forest: Any, table: Any, scores: np.ndarray, team: Team) -> None: ...
