import numpy as np

from ..common.threads import Team
from .losses import Derivatives

class Gradients:
    n_rows: int
    n_all_rows: int
    output: int
    constant_hessian: bool
    largest_gradient: float
    largest_hessian: float
    def __init__(
        self,
        derivatives: Derivatives,
        n_rows: int,
        weights: np.ndarray | None,
        unit_hessian: bool,
        team: Team,
        sampled: bool = False,
        numbers: np.ndarray | None = None,
    ) -> None: ...
    def compute(self, output: int) -> None: ...
    def arrays(self) -> tuple[np.ndarray, np.ndarray]: ...
