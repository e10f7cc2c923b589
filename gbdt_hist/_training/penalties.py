"""The penalties of l2_regularization="auto".

They decay as the gradients shrink. So they stay high on noisy data, and vanish on clean data.
"""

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

# The L2 penalty starts at no more than this share of the total hessian, so that it cannot
# swamp a tiny table or a very rare class.
_MAX_INITIAL_L2_SHARE = 0.5
# On pure noise a split gains the dispersion times a chi-squared variable. This is a little more
# than that variable for the best split of one feature. The best of p features adds 2 log(p).
_CHANCE_GAIN = 6.5
# With many events, a split costs only this share of that gain. At the full cost, pruning misses
# interactions of features that do nothing alone.
_MIN_COST_SHARE = 0.5
# With few events, gains have heavier tails than chi-squared, and a split costs the full gain.
# At this many events, such as claims, the cost is halfway between the two.
_FEW_EVENTS = 100


class Penalties(NamedTuple):
    """The penalties of one tree."""

    l2: float
    #: The scale of the noise in a level's gradients, which a categorical split is charged for.
    level_noise: float
    #: Splits that gain less than this on average are pruned.
    split_cost: float = 0.0
    #: Whether the L2 penalty spares the tree's mean value.
    has_intercept: bool = False
    #: The share of the rows, by weight, that have the tree's target.
    known_share: float = 1.0


class InitialState(NamedTuple):
    """One output at the base score."""

    #: The sum of the absolute gradients.
    gradient: float
    hessian: float
    l2: float
    has_intercept: bool
    #: 0 if the trees are not pruned.
    dispersion: float
    #: Whether the dispersion is measured again for each tree.
    is_overdispersed: bool
    #: The gain of the best split on pure noise, in units of the dispersion.
    chance_gain: float
    known_share: float


def measure_initial_state(
    loss: Loss, rows: Rows, weight: float, has_no_outliers: bool, gradients: Gradients, team: Team
) -> InitialState:
    """`weight` is that of the rows that have this output's target.

    Outliers turn pruning and the intercept off. Pruning would take them for noise in all rows, and
    an intercept would spread them to all rows.
    """
    gradient, hessian = bound_sums(gradients, team)
    is_pruned = has_no_outliers and hessian < loss.max_pruned_hessian * weight
    return InitialState(
        gradient=gradient,
        hessian=hessian,
        l2=min(loss.initial_l2, _MAX_INITIAL_L2_SHARE * hessian),
        has_intercept=has_no_outliers and loss.has_intercept,
        dispersion=dispersion(gradients, hessian, team) if is_pruned else 0.0,
        is_overdispersed=loss.link == "log",
        chance_gain=_CHANCE_GAIN + 2 * logarithm(rows.table.n_features),
        known_share=weight / rows.total_weight,
    )


@dataclass(frozen=True)
class PenaltyDecay:
    #: Per output.
    initial_states: Sequence[InitialState]
    #: None if the L2 penalty decays. A fixed one comes with no pruning and no intercept.
    fixed_l2: float | None
    #: Per output, or empty.
    level_noise: Sequence[float]
    #: Whether there are target statistics. They may fit most rows well while the rows that stand
    #: for unseen levels stay noisy, so the L2 penalty then keeps its initial value.
    has_statistics: bool

    def penalties(self, output: int, gradients: Gradients, team: Team) -> Penalties:
        """The penalties of the tree that is to fit these gradients."""
        initial, (gradient, hessian) = self.initial_states[output], bound_sums(gradients, team)
        is_measured = self.fixed_l2 is None and initial.dispersion and initial.is_overdispersed
        current = dispersion(gradients, hessian, team) if is_measured else None
        return self.at_sums(output, gradient, hessian, current)

    def at_sums(
        self, output: int, gradient: float, hessian: float, current: float | None = None
    ) -> Penalties:
        """From the sums of absolute gradients and of hessians, and any `current` dispersion."""
        initial = self.initial_states[output]
        remaining, noise = min(gradient / initial.gradient, 1.0), 0.0
        if self.level_noise:
            noise = self.level_noise[output] * remaining * math.sqrt(initial.hessian / hessian)
        if self.fixed_l2 is not None:
            return Penalties(self.fixed_l2, noise)
        if current is not None:
            # A dispersion that has fallen far shows a strong signal, so the rest is discounted.
            unexplained = current * math.sqrt(min(current / initial.dispersion, 1.0))
        else:
            # A class keeps its dispersion however well it is fitted, so use its gradients.
            unexplained = initial.dispersion * (remaining * remaining) * (remaining * remaining)
        l2 = initial.l2 if self.has_statistics else initial.l2 * remaining
        # The L2 penalty on a split's two leaves lowers its gain by chance too.
        cost = initial.chance_gain * unexplained * initial.hessian / (initial.hessian + 2 * l2)
        # The hessian over the dispersion is about the number of events that the rows hold.
        rarity = (
            _FEW_EVENTS * initial.dispersion / (_FEW_EVENTS * initial.dispersion + initial.hessian)
        )
        cost_share = _MIN_COST_SHARE + (1 - _MIN_COST_SHARE) * rarity
        # The more the rows are dispersed, the less a leaf's hessian says about its value.
        return Penalties(
            max(l2, cost), noise, cost_share * cost, initial.has_intercept, initial.known_share
        )
