"""What boosting needs of a loss."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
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
from .rows import Rows

# The search for a base score doubles its range at most this often, so that it always ends.
_MAX_DOUBLINGS = 100


class Loss(ABC):
    """Each fit makes its own. `scores` are raw scores as outputs by rows, and change in place."""

    link: Link = "identity"
    #: Whether the hessian is 1 on every row.
    unit_hessian = False
    #: The most that the hessian's logarithm grows per unit of raw score. It caps leaf values.
    hessian_growth = 0.0
    # The next three attributes configure l2_regularization="auto".
    #: The L2 penalty at the base score, in units of the hessian.
    initial_l2 = 10.0
    #: Whether the penalty spares each tree's mean value, so that predictions keep the mean of y.
    has_intercept = False
    #: An output's trees are pruned if its mean hessian at the base score is less than this.
    max_pruned_hessian = 0.0
    #: A factor on `min_hessian_leaf`, for targets of which less hessian is as much evidence.
    min_hessian_factor = 1.0

    def n_outputs(self, y: np.ndarray) -> int:
        return len(y)

    def check_targets(self, y: np.ndarray, name: str) -> None:  # noqa: B027
        """Refuse targets for which the loss is not defined."""

    def clip_outliers(self, rows: Rows) -> Rows:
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

        def gradient_sum(output: int, origin: np.ndarray, value: float) -> float:
            scores[output] = origin + value
            derivatives.start_round(team)
            gradients.compute(output)
            return exact_sum(gradients.arrays()[0], rows.cluster)

        for output, origin in enumerate(map(np.copy, scores)):
            base_score[output] = _root(partial(gradient_sum, output, origin))
            scores[output] = origin + base_score[output]
        return base_score

    @abstractmethod
    def kernel(self, rows: Rows, scores: np.ndarray) -> kernels.Derivatives:
        """It may give anything for a missing target."""

    def derivatives(self, rows: Rows, scores: np.ndarray) -> kernels.Derivatives:
        kernel = self.kernel(rows, scores)
        if rows.has_missing_targets:
            return kernels.Masked(kernel, rows.known_targets(), self.unit_hessian)
        return kernel

    def has_unit_hessian(self, rows: Rows) -> bool:
        return self.unit_hessian and not rows.has_missing_targets

    def initial_gradients(
        self, rows: Rows, base_score: np.ndarray, team: Team
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each output's weighted gradients and hessians at the base score."""
        derivatives, gradients = self._gradients(rows, rows.initial_scores(base_score), team)
        derivatives.start_round(team)
        for output in range(len(base_score)):
            gradients.compute(output)
            yield gradients.arrays()

    def scorer(self, rows: Rows, scores: np.ndarray, team: Team) -> Callable[[], float]:
        """A function that returns minus the mean loss at the current scores."""
        kernel, total_weight = self.derivatives(rows, scores), math.fsum(rows.target_weights())
        total_weight = total_weight or 1.0  # A few rows may lack all targets.
        return lambda: -total_loss(kernel, len(rows), rows.weights, team) / total_weight

    def _gradients(
        self, rows: Rows, scores: np.ndarray, team: Team
    ) -> tuple[kernels.Derivatives, Gradients]:
        derivatives, unit_hessian = self.derivatives(rows, scores), self.has_unit_hessian(rows)
        return derivatives, Gradients(derivatives, len(rows), rows.weights, unit_hessian, team)


class LineSearchLoss(Loss):
    """A loss without a useful hessian, so each leaf's value comes from a line search."""

    unit_hessian = True

    def clip_outliers(self, rows: Rows) -> Rows:
        """No weight is clipped. A heavy row's gradient vanishes only if the base score is its y."""
        return rows

    @abstractmethod
    def search(
        self, search: LineSearch, leaves: np.ndarray, y: np.ndarray, scores: np.ndarray, output: int
    ) -> None: ...


def _root(function: Callable[[float], float]) -> float:
    """Where a rising function crosses zero, or 0 if it does not."""
    direction = -np.sign(function(0.0))
    near, far = 0.0, direction
    for _ in range(_MAX_DOUBLINGS if direction else 0):
        if function(far) * direction >= 0:
            return brentq(function, near, far, xtol=1e-300, rtol=1e-12, disp=False)
        near, far = far, 2 * far
    return 0.0
