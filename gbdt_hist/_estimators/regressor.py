from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from .._data.targets import read_targets
from .._training.losses import SquaredError
from .base import BaseHistGB, Task
from .parameters import estimator, parameter, words


@estimator
class HistGBRegressor(RegressorMixin, BaseHistGB):
    """Gradient-boosted trees for regression.

    {parameters}
    """

    loss: str = parameter(
        "squared_error", words("squared_error"), doc="The loss to minimise.", kw_only=False
    )

    def predict(self, X: Any) -> np.ndarray:
        """The predicted target of each row."""
        scores = self._raw_scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _read_task(self, y: Any, n_rows: int, rows: np.ndarray | None) -> Task:
        targets = read_targets(y, n_rows).reshape(n_rows, -1)
        return Task(np.ascontiguousarray(targets.T), SquaredError(), {})
