import numpy as np

from ..common.threads import Team

class Derivatives:
    def start_round(self, team: Team) -> None: ...

class Stored(Derivatives):
    def store(self, gradient: np.ndarray, hessian: np.ndarray) -> None: ...

class BinaryLogLoss(Derivatives):
    def __init__(self, y: np.ndarray, scores: np.ndarray) -> None: ...

class MulticlassLogLoss(Derivatives):
    def __init__(self, y: np.ndarray, scores: np.ndarray) -> None: ...

def logarithm(value: float) -> float: ...
