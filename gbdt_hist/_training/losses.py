"""What boosting needs of a loss, and the losses of classification."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import brentq

from .._core.common.exact_sums import exact_sum
from .._core.common.threads import Team
from .._core.grow.quantiles import LineSearch
from .._core.objective import losses as kernels
from .._core.objective.gradients import Gradients
from .._core.objective.metrics import total_loss
from .._model.model import Link
from .outliers import with_clipped_weights
from .rows import Rows, class_totals

# A base score is sought up to 2 to this power.
_MAX_DOUBLINGS = 100


class Loss(ABC):
    """Made anew for each fit. `scores` are outputs by rows, and change in place."""

    link: Link = "identity"
    #: Whether the hessian is 1 on every row.
    unit_hessian = False
    #: The most that the hessian's logarithm grows per unit of a step. It caps the steps.
    growth = 0.0
    # The next three shape l2_regularization="auto".
    #: The penalty at the base score, in units of the hessian.
    first_l2 = 10.0
    #: Whether the penalty spares each tree's mean value, so that predictions keep the mean of y.
    has_intercept = False
    #: An output's trees are pruned if its mean hessian at the base score is less than this.
    pruned_below = 0.0

    def n_outputs(self, y: np.ndarray) -> int:
        return len(y)

    def check_targets(self, y: np.ndarray, name: str) -> None:  # noqa: B027
        """Refuse targets for which the loss is not defined."""

    def tame(self, rows: Rows) -> Rows:
        """The rows that a fit takes its scales, base score and statistics from."""
        return with_clipped_weights(rows)

    def has_extreme_targets(self, rows: Rows) -> bool:
        """Whether a few targets dwarf the loss of all other rows."""
        return False

    def adapt(self, rows: Rows) -> None:  # noqa: B027
        """Take from the training rows the scales that the loss works in."""

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        """Per output, the best constant. In general, that is where the gradients sum to zero."""
        base_score = np.zeros(self.n_outputs(rows.y))
        scores = rows.initial_scores(base_score)
        derivatives, gradients = self._gradients(rows, scores, team)

        def slope(output: int, origin: np.ndarray, value: float) -> float:
            scores[output] = origin + value
            derivatives.start_round(team)
            gradients.compute(output)
            return exact_sum(gradients.arrays()[0], rows.cluster)

        for output, origin in enumerate(map(np.copy, scores)):
            base_score[output] = _root(partial(slope, output, origin))
            scores[output] = origin + base_score[output]
        return base_score

    @abstractmethod
    def derivatives(self, rows: Rows, scores: np.ndarray) -> kernels.Derivatives: ...

    def slopes(
        self, rows: Rows, base_score: np.ndarray, team: Team
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each output's weighted gradients and hessians at the base score."""
        derivatives, gradients = self._gradients(rows, rows.initial_scores(base_score), team)
        derivatives.start_round(team)
        for output in range(len(base_score)):
            gradients.compute(output)
            yield gradients.arrays()

    def scorer(self, rows: Rows, scores: np.ndarray, team: Team) -> Callable[[], float]:
        """Gives minus the mean loss at the scores as they then stand."""
        kernel, total_weight = self.derivatives(rows, scores), rows.total_weight * len(rows.y)
        return lambda: -total_loss(kernel, len(rows), rows.weights, team) / total_weight

    def _gradients(
        self, rows: Rows, scores: np.ndarray, team: Team
    ) -> tuple[kernels.Derivatives, Gradients]:
        derivatives = self.derivatives(rows, scores)
        return derivatives, Gradients(derivatives, len(rows), rows.weights, self.unit_hessian, team)


class SearchedLoss(Loss):
    """A loss whose hessian says nothing, so that each leaf's value comes from a line search."""

    unit_hessian = True

    def tame(self, rows: Rows) -> Rows:
        """A heavy row pulls with its whole weight until it is hit, which the base score does."""
        return rows

    @abstractmethod
    def search(
        self, search: LineSearch, leaves: np.ndarray, y: np.ndarray, scores: np.ndarray, output: int
    ) -> None: ...


class BinaryLogLoss(Loss):
    link = "logit"
    growth = 1.0
    pruned_below = 0.09  # The hessian of a class that has a tenth of the rows.

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        log_odds = np.array([np.diff(_log_shares(labels, 2, rows))[0] for labels in rows.y])
        # Without both classes, the gradients never sum to zero.
        if rows.offset is None or any(
            rows.least(labels) == rows.greatest(labels) for labels in rows.y
        ):
            return log_odds
        return super().base_score(rows, team)

    def derivatives(self, rows: Rows, scores: np.ndarray) -> kernels.Derivatives:
        return kernels.BinaryLogLoss(rows.y, scores)


@dataclass
class MulticlassLogLoss(Loss):
    link = "softmax"
    growth = 2.0  # One class steps up while another steps down.
    n_classes: int

    def n_outputs(self, y: np.ndarray) -> int:
        return self.n_classes

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        if (
            rows.offset is not None
            and class_totals(rows.y[0], self.n_classes, None, rows.cluster).all()
        ):
            return super().base_score(rows, team)
        log_shares = _log_shares(rows.y[0], self.n_classes, rows)
        return log_shares - math.fsum(log_shares) / self.n_classes

    def derivatives(self, rows: Rows, scores: np.ndarray) -> kernels.Derivatives:
        return kernels.MulticlassLogLoss(rows.y[0], scores)


def _log_shares(labels: np.ndarray, n_classes: int, rows: Rows) -> np.ndarray:
    shares = class_totals(labels, n_classes, rows.weights, rows.cluster) / rows.total_weight
    return np.array([kernels.logarithm(max(share, 1e-15)) for share in shares])


def _root(slope: Callable[[float], float]) -> float:
    """Where a rising function crosses zero, or 0 if it does not."""
    direction = -np.sign(slope(0.0))
    near, far = 0.0, direction
    for _ in range(_MAX_DOUBLINGS if direction else 0):
        if slope(far) * direction >= 0:
            return brentq(slope, near, far, xtol=1e-300, rtol=1e-12, disp=False)
        near, far = far, 2 * far
    return 0.0
