from typing import Any

import numpy as np

from .coding import Coder
from .predict import Trees
from .tails import Tails
from .threads import Team

STEP: np.dtype

class Plan:
    def __init__(
        self, trees: Trees, coder: Coder, steps: np.ndarray, tails: Tails | None
    ) -> None: ...
    def predict(self, table: Any, out: np.ndarray, team: Team) -> None: ...
