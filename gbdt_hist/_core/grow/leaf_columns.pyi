from typing import Any

import numpy as np

from ..common.threads import Team
from ..data.dataset import Dataset
from ..objective.gradients import Gradients

class LeafColumns:
    def __init__(
        self,
        table: Any,
        features: np.ndarray,
        dataset: Dataset,
        gradients: Gradients,
        sample: Gradients,
        leaf_of_row: np.ndarray,
        team: Team,
    ) -> None: ...
