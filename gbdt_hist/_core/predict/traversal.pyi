from collections.abc import Callable
from typing import Any

import numpy as np

from ..common.threads import Team
from .forest_view import Trees

class FlatForest:
    def __init__(self, trees: Trees) -> None: ...
    def predict(self, table: Any, out: np.ndarray, team: Team) -> None: ...

class Shortcut:
    def __init__(
        self, lay_out: Callable[[], FlatForest], base_score: np.ndarray, width: int, most_rows: int
    ) -> None: ...
    def raw_scores(self, X: Any) -> np.ndarray | None: ...
