import numpy as np

from ..common.threads import Team
from ..common.tree import Tree
from ..objective.gradients import Gradients

class LeafFitter:
    l2: float
    has_intercept: bool
    def __init__(
        self,
        gradients: Gradients,
        leaf_of_row: np.ndarray,
        bounds: np.ndarray,
        l1: float,
        l2: float,
        team: Team,
    ) -> None: ...
    def fit(self, tree: Tree, gradient_bound: float, hessian_bound: float) -> None: ...
    def add_to_scores(self, tree: Tree, scores: np.ndarray) -> None: ...

def set_newton_values(
    tree: Tree, sums: np.ndarray, l1: float, l2: float, has_intercept: bool
) -> None: ...
def is_resolved(tree: Tree, gradient_scale: float, hessian_scale: float, is_full: bool) -> bool: ...
