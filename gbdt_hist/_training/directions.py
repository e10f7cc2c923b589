"""The direction among the outputs along which each shared tree is grown.

Splits are chosen for one random projection of the gradients, so a shared tree costs the grower no
more than any other. A split's expected gain is about the mean of its gains for the outputs.
"""

import math
import random
from dataclasses import dataclass, replace

import numpy as np

from .._core.common.threads import Team
from .._core.objective.quantize import bound_sums
from .objective import Objective
from .rows import Rows

# An output with a smaller sum of absolute gradients is constant. Scaling it up would overflow.
_MIN_GRADIENT = 1e-150


@dataclass(frozen=True)
class Directions:
    #: Outputs by 2: the sums of the absolute gradients and of the hessians at the base score.
    initial_sums: np.ndarray
    #: Per output, the factors that bring its gradients and its hessians to the mean output's size.
    #: Each output then has the same say, whatever its unit or however rare its class.
    gradient_scales: np.ndarray
    hessian_scales: np.ndarray

    def shares(self, round_index: int, one_output: bool) -> tuple[np.ndarray, np.ndarray]:
        """What each output's gradient and hessian count for in a round's tree.

        With `one_output` the rounds cycle through the outputs. No seed is used, so that a fit
        without sampling is reproducible without one.
        """
        n_outputs = len(self.initial_sums)
        if one_output:
            direction = (np.arange(n_outputs) == round_index % n_outputs).astype(np.float64)
        else:
            generator = random.Random(round_index)
            direction = np.array([generator.random() - 0.5 for _ in range(n_outputs)])
            direction /= math.sqrt(math.fsum(direction * direction))
        return direction * self.gradient_scales, direction * direction * self.hessian_scales


def measure_directions(objective: Objective, clipped: Rows, team: Team) -> Directions:
    """The objective must be at the base score. `clipped` is its rows with outliers clipped."""
    sums = usual_sums = _sum_by_output(objective, team)
    if clipped is not objective.rows:
        derivatives = objective.loss.derivatives(clipped, objective.scores)
        usual_sums = _sum_by_output(replace(objective, rows=clipped, derivatives=derivatives), team)
    gradients, hessians = usual_sums.T
    spreads = np.where(gradients > _MIN_GRADIENT, gradients / np.sqrt(hessians), 0.0)
    return Directions(sums, _scales_to_mean(spreads), _scales_to_mean(hessians))


def _sum_by_output(objective: Objective, team: Team) -> np.ndarray:
    return np.array([bound_sums(each, team) for each in objective.gradients_by_output(team)])


def _scales_to_mean(sizes: np.ndarray) -> np.ndarray:
    mean = math.fsum(sizes) / len(sizes)
    return np.divide(mean, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
