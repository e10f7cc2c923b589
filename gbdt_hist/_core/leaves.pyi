import numpy as np

from .gradients import Gradients
from .threads import Team

class LeafFitter:
    l2: float
    def __init__(
        self,
        gradients: Gradients,
        leaf_of_row: np.ndarray,
        bounds: np.ndarray,
        l1: float,
        l2: float,
        team: Team,
    ) -> None: ...
    def fit(
        self, splits: np.ndarray, leaves: np.ndarray, gradient_bound: float, hessian_bound: float
    ) -> None: ...
    def add_to_scores(self, leaves: np.ndarray, scores: np.ndarray) -> None: ...

def is_resolved(
    splits: np.ndarray, leaves: np.ndarray, gradient_step: float, hessian_step: float, is_full: bool
) -> bool: ...
