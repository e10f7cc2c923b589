import numpy as np

from .losses import Derivatives
from .threads import Team

def total_loss(loss: Derivatives, n_rows: int, weights: np.ndarray | None, team: Team) -> float: ...
