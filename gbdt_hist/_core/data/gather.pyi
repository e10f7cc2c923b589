import numpy as np

from ..common.threads import Team

class Gather:
    def __init__(
        self, source: np.ndarray, rows: np.ndarray, target: np.ndarray, places: np.ndarray
    ) -> None: ...
    def copy(self, team: Team) -> None: ...
