"""Penalties that fade with the gradients, so that they stay on noisy data and leave clean data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

# The fading L2 penalty starts at this, or at this share of all rows' hessian if that is less.
_FIRST_L2, _FIRST_L2_SHARE = 10.0, 0.5


@dataclass(frozen=True)
class Fading:
    #: Per output, the sums of the gradients' sizes and of the hessians at the base score.
    first_sums: Sequence[tuple[float, float]]
    #: None if the L2 penalty fades too.
    fixed_l2: float | None
    #: Per output, or empty.
    level_noise: Sequence[float]

    def penalties(self, output: int, gradient: float, hessian: float) -> tuple[float, float]:
        """The L2 penalty and the level noise, once an output's sums have come to these."""
        first_gradient, first_hessian = self.first_sums[output]
        left, l2, noise = min(gradient / first_gradient, 1.0), self.fixed_l2, 0.0
        if l2 is None:
            l2 = min(_FIRST_L2, _FIRST_L2_SHARE * first_hessian) * left
        if self.level_noise:
            noise = self.level_noise[output] * left * math.sqrt(first_hessian / hessian)
        return l2, noise
