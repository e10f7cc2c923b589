import numpy as np

from ..common.threads import Team
from .losses import Derivatives

def total_loss(loss: Derivatives, n_rows: int, weights: np.ndarray | None, team: Team) -> float: ...
