from typing import Any

import numpy as np

from .coding import Coder
from .predict import Trees
from .threads import Team

class Plan:
    def __init__(
        self, trees: Trees, coder: Coder, tests: np.ndarray, divided: np.ndarray
    ) -> None: ...
    def predict(self, table: Any, out: np.ndarray, team: Team) -> None: ...
