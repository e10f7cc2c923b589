from typing import Any

import numpy as np

from ..common.threads import Team
from .forest_view import ForestView

class Explainer:
    means: np.ndarray
    def __init__(
        self, trees: ForestView, values: np.ndarray, owners: np.ndarray | None = None
    ) -> None: ...
    def explain(self, table: Any, out: np.ndarray, pairs: bool, team: Team) -> None: ...
