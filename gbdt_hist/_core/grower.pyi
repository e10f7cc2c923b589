from typing import Any

import numpy as np

from .dataset import Dataset
from .exchange import Exchange
from .quantize import Quantizer
from .threads import Team
from .tree import Tree

class Grower:
    l2: float
    level_noise: float
    leaf_of_row: np.ndarray
    bounds: np.ndarray
    def __init__(
        self, dataset: Dataset, settings: Any, max_planes: int, exchange: Exchange, team: Team
    ) -> None: ...
    def grow(self, quantizer: Quantizer, seed: int) -> Tree: ...
