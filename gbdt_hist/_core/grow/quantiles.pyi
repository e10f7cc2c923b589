import numpy as np

from ..common.cluster import Cluster
from ..common.threads import Team

def weighted_quantile(
    values: np.ndarray, weights: np.ndarray | None, quantile: float, cluster: Cluster = ...
) -> float: ...

class LineSearch:
    def __init__(
        self, leaf_of_row: np.ndarray, max_leaves: int, weights: np.ndarray | None, team: Team
    ) -> None: ...
    def fit(
        self,
        leaves: np.ndarray,
        y: np.ndarray,
        scores: np.ndarray,
        quantile: float,
        delta: float = 0,
    ) -> None: ...
