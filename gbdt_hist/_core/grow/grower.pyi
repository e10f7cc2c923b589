from typing import Any

import numpy as np

from ..common.threads import Team
from ..common.tree import Tree
from ..data.dataset import Dataset
from ..objective.quantize import Quantizer
from .exchange import Exchange

class Grower:
    l2: float
    level_noise: float
    hidden: np.ndarray | None
    leaf_of_row: np.ndarray
    bounds: np.ndarray
    def __init__(
        self, dataset: Dataset, settings: Any, max_planes: int, exchange: Exchange, team: Team
    ) -> None: ...
    def grow(self, quantizer: Quantizer, seed: int) -> Tree: ...
    def redirect_unseen_missing(self, tree: Tree, has_missing: np.ndarray) -> None: ...
