from typing import Any

import numpy as np

from ..common.threads import Team
from .forest_view import ForestView
from .predict_bins import RowBinner

class BatchForest:
    def __init__(
        self, trees: ForestView, binner: RowBinner, tests: np.ndarray, divided: np.ndarray
    ) -> None: ...
    def predict(self, table: Any, out: np.ndarray, team: Team) -> None: ...
