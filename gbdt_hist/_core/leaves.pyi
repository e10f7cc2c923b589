import numpy as np

from .gradients import Gradients
from .threads import Team
from .tree import Tree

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

def is_resolved(tree: Tree, gradient_step: float, hessian_step: float, is_full: bool) -> bool: ...
