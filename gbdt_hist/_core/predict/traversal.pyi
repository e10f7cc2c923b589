from collections.abc import Callable
from typing import Any

import numpy as np

from ..common.threads import Team
from .forest_view import ForestView

class FlatForest:
    def __init__(self, trees: ForestView) -> None: ...
    def predict(self, table: Any, out: np.ndarray, team: Team) -> None: ...

class DirectPredictor:
    def __init__(
        self,
        get_flat: Callable[[], FlatForest],
        base_score: np.ndarray,
        n_features: int,
        max_rows: int,
    ) -> None: ...
    def raw_scores(self, X: Any) -> np.ndarray | None: ...
