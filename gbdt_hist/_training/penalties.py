"""Penalties that fade with the gradients, so that they stay on noisy data and leave clean data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .._core.common.threads import Team
from .._core.objective.dispersion import dispersion
from .._core.objective.gradients import Gradients
from .._core.objective.losses import logarithm
from .._core.objective.quantize import bound_sums
from .losses import Loss
from .rows import Rows

# The fading L2 penalty starts at no more than this share of all rows' hessian.
_FIRST_L2_SHARE = 0.5
# On pure noise a split gains the dispersion times a chi-squared variable. This is a little more
# than that variable for the best split of one feature. The best of p features adds 2 log(p).
_CHANCE_GAIN = 6.5
# With many events, a split costs only this share of that gain. At the full cost, pruning misses
# interactions of features that do nothing alone.
_MIN_COST_SHARE = 0.5
# With few events, gains have heavier tails than chi-squared, and a split costs the full gain.
# At this many, such as claims, the cost is halfway between the two.
_FEW_EVENTS = 100


class Penalties(NamedTuple):
    """Of one tree."""

    l2: float
    level_noise: float
    #: Splits that gain less than this on average are pruned.
    split_cost: float = 0.0
    #: Whether the L2 penalty spares the tree's mean value.
    has_intercept: bool = False


class Start(NamedTuple):
    """One output at the base score."""

    #: The sum of the gradients' sizes.
    gradient: float
    hessian: float
    l2: float
    has_intercept: bool
    #: 0 if the trees are not pruned.
    dispersion: float
    #: Whether the dispersion is measured again for each tree.
    is_overdispersed: bool
    #: In dispersions.
    chance_gain: float


def measure_start(
    loss: Loss, rows: Rows, has_no_outliers: bool, gradients: Gradients, team: Team
) -> Start:
    """Extreme rows would pass for noise in all others, and an intercept would spread them."""
    gradient, hessian = bound_sums(gradients, team)
    is_pruned = has_no_outliers and hessian < loss.pruned_below * rows.total_weight
    return Start(
        gradient=gradient,
        hessian=hessian,
        l2=min(loss.first_l2, _FIRST_L2_SHARE * hessian),
        has_intercept=has_no_outliers and loss.has_intercept,
        dispersion=dispersion(gradients, hessian, team) if is_pruned else 0.0,
        is_overdispersed=loss.link == "log",
        chance_gain=_CHANCE_GAIN + 2 * logarithm(rows.table.n_features),
    )


@dataclass(frozen=True)
class PenaltyDecay:
    #: Per output.
    starts: Sequence[Start]
    #: None if the L2 penalty fades too. A fixed one comes with no pruning and no intercept.
    fixed_l2: float | None
    #: Per output, or empty.
    level_noise: Sequence[float]
    #: Whether target statistics may fit most rows, while those that stand for unseen levels
    #: stay as noisy as they were. The L2 penalty then keeps its first value.
    has_statistics: bool

    def penalties(self, output: int, gradients: Gradients, team: Team) -> Penalties:
        """For the tree that is to fit these gradients."""
        start, (gradient, hessian) = self.starts[output], bound_sums(gradients, team)
        left, noise = min(gradient / start.gradient, 1.0), 0.0
        if self.level_noise:
            noise = self.level_noise[output] * left * math.sqrt(start.hessian / hessian)
        if self.fixed_l2 is not None:
            return Penalties(self.fixed_l2, noise)
        if start.dispersion and start.is_overdispersed:
            now = dispersion(gradients, hessian, team)
            # The further it has fallen, the more of what is left is signal too.
            unexplained = now * math.sqrt(min(now / start.dispersion, 1.0))
        else:
            # A class keeps its dispersion however well it is fitted, so its gradients must tell.
            unexplained = start.dispersion * (left * left) * (left * left)
        l2 = start.l2 if self.has_statistics else start.l2 * left
        # The penalty on its two leaves lowers what a split can gain, by chance too.
        cost = start.chance_gain * unexplained * start.hessian / (start.hessian + 2 * l2)
        # The hessian over the dispersion is about the number of events that the rows hold.
        rarity = _FEW_EVENTS * start.dispersion / (_FEW_EVENTS * start.dispersion + start.hessian)
        cost_share = _MIN_COST_SHARE + (1 - _MIN_COST_SHARE) * rarity
        # The more the rows are dispersed, the less a leaf's hessian says about its value.
        return Penalties(max(l2, cost), noise, cost_share * cost, start.has_intercept)
