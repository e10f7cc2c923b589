from typing import Any

import numpy as np

from ..common.threads import Team
from .forest_view import Trees
from .predict_bins import RowCoder

class Plan:
    def __init__(
        self, trees: Trees, coder: RowCoder, tests: np.ndarray, divided: np.ndarray
    ) -> None: ...
    def predict(self, table: Any, out: np.ndarray, team: Team) -> None: ...
