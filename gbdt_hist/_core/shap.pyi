from typing import Any

import numpy as np

from .threads import Team

class Explainer:
    means: np.ndarray
    def __init__(self, forest: Any) -> None: ...
    def explain(self, table: Any, out: np.ndarray, pairs: bool, team: Team) -> None: ...
