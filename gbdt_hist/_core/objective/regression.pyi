import numpy as np

from .losses import Derivatives

class Huber(Derivatives):
    def __init__(self, y: np.ndarray, scores: np.ndarray, deltas: np.ndarray) -> None: ...

class Pinball(Derivatives):
    def __init__(
        self,
        y: np.ndarray,
        scores: np.ndarray,
        quantiles: np.ndarray,
        spreads: np.ndarray,
        factor: float,
    ) -> None: ...

class Tweedie(Derivatives):
    def __init__(
        self,
        y: np.ndarray,
        scores: np.ndarray,
        power: float,
        means: np.ndarray,
        largest: np.ndarray,
    ) -> None: ...

class CrossEntropy(Derivatives):
    def __init__(self, y: np.ndarray, scores: np.ndarray) -> None: ...
