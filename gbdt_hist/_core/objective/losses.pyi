import numpy as np

from ..common.threads import Team

class Derivatives:
    def start_round(self, team: Team) -> None: ...

class Masked(Derivatives):
    def __init__(self, loss: Derivatives, is_known: np.ndarray, unit_hessian: bool) -> None: ...

class Stored(Derivatives):
    def store(
        self, gradient: np.ndarray, hessian: np.ndarray, units: np.ndarray | None = None
    ) -> None: ...

class BinaryLogLoss(Derivatives):
    def __init__(self, y: np.ndarray, scores: np.ndarray) -> None: ...

class MulticlassLogLoss(Derivatives):
    def __init__(self, y: np.ndarray, scores: np.ndarray, hessian_factor: float = 1) -> None: ...

def logarithm(value: float) -> float: ...
