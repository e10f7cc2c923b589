from typing import Any

import numpy as np

from .ladders import Ladders
from .predict import Trees
from .tails import Tails
from .threads import Team

STEP: np.dtype
CODING: np.dtype

class Plan:
    def __init__(
        self,
        trees: Trees,
        tails: Tails | None,
        steps: np.ndarray,
        codings: np.ndarray,
        ladders: Ladders,
        records: np.ndarray,
        words: np.ndarray,
        rankings: np.ndarray,
        n_columns: int,
    ) -> None: ...
    def predict(self, table: Any, out: np.ndarray, team: Team) -> None: ...
