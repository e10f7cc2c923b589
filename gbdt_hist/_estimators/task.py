"""What differs between the estimators: how each reads `y`, and which loss it fits."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.common.cluster import Cluster
from .._input.shard import Shard
from .._input.targets import read_targets
from .._model.model import Model
from .._training.losses import Loss
from .settings import SharedParameters

# Gains go as the square of the targets, and must stay within the range of a double.
_MAX_TARGET = 1e100


@dataclass(frozen=True)
class Task:
    """What an estimator makes of `y`."""

    #: Targets by rows, as the loss reads them.
    y: np.ndarray
    loss: Loss
    classes: np.ndarray | None = None
    #: Per class, a factor on its rows' weights.
    class_weights: np.ndarray | None = None
    #: Per output, the share of new rows that it is meant to lie above.
    quantiles: np.ndarray | None = None

    def weigh(
        self, y: np.ndarray, weights: np.ndarray | None, cluster: Cluster
    ) -> np.ndarray | None:
        if self.class_weights is None:
            return weights
        weights = self.class_weights[y[0]] * (1.0 if weights is None else weights)
        if not cluster.max(weights.any()):
            raise ValueError(
                "class_weight leaves every row with a weight of zero. "
                "Give a positive weight to a class that y holds."
            )
        return weights


class TaskEstimator(SharedParameters, ABC):
    """What a fit needs of an estimator."""

    _model: Model
    _seed: int

    @abstractmethod
    def _resumes(self) -> bool:
        """Whether the next fit is a warm start, which adds rounds to `_model`."""

    @abstractmethod
    def _read_task(self, y: Any, n_rows: int, weights: np.ndarray | None, shard: Shard) -> Task: ...

    def _encode_targets(self, y: Any, n_rows: int, task: Task, name: str) -> np.ndarray:
        """The user's `y` as targets by rows, for a task that is already known."""
        return targets_by_rows(y, n_rows, name)

    def _decode_targets(self, y: np.ndarray) -> np.ndarray:
        """Targets by rows, in the user's terms again."""
        return y[0] if len(y) == 1 else y.T


def targets_by_rows(y: Any, n_rows: int, name: str = "y") -> np.ndarray:
    targets = read_targets(y, n_rows, name=name)
    size = max(-np.fmin.reduce(targets, None, initial=0), np.fmax.reduce(targets, None, initial=0))
    if size and not 1 / _MAX_TARGET <= size <= _MAX_TARGET:
        raise ValueError(
            f"The largest size in {name} is {size:g}, but it must be between {1 / _MAX_TARGET:g} "
            f"and {_MAX_TARGET:g}. Rescale it."
        )
    return np.ascontiguousarray(np.atleast_2d(targets.T))
