from collections.abc import Callable
from typing import Any

import numpy as np

from .predict import Trees
from .threads import Team

class Nodes:
    def __init__(self, trees: Trees) -> None: ...
    def predict(self, table: Any, out: np.ndarray, team: Team) -> None: ...

class Shortcut:
    def __init__(
        self, lay_out: Callable[[], Nodes], base_score: np.ndarray, width: int, most_rows: int
    ) -> None: ...
    def raw_scores(self, X: Any) -> np.ndarray | None: ...
