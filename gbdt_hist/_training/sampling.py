"""Ways to choose the rows that a tree is grown on. Each sets the probabilities of a draw."""

from dataclasses import dataclass

import numpy as np

from .._core.common.threads import Team
from .._core.objective.gradients import Gradients
from .._core.objective.quantize import bound_sums
from .._core.objective.sampling import BUCKET_EDGES, Sample

# What a mean hessian counts beside a mean gradient. It keeps every row's chance away from 0.
_HESSIAN_IMPORTANCE = 0.3


@dataclass(frozen=True)
class Uniform:
    share: float

    def draw(self, sample: Sample, gradients: Gradients, seed: int, team: Team) -> np.ndarray:
        return sample.draw(seed, flat=self.share)


@dataclass(frozen=True)
class OneSide:
    """GOSS (Ke et al., 2017): the `top` share by gradient, and an `other` share at random."""

    top: float
    other: float

    def draw(self, sample: Sample, gradients: Gradients, seed: int, team: Team) -> np.ndarray:
        counts = sample.count_buckets(1 / gradients.largest_gradient, 0)
        n_others = np.cumsum(counts) - (1 - self.top) * gradients.n_all_rows
        # The bucket that the cut falls in is kept in part, so ties need no order.
        bucket = np.flatnonzero((n_others >= 0) & (counts > 0))[0]
        return sample.draw(
            seed,
            flat=self.other / (1 - self.top),
            low=BUCKET_EDGES[bucket],
            high=BUCKET_EDGES[bucket + 1],
            between=n_others[bucket] / counts[bucket],
        )


@dataclass(frozen=True)
class MinimalVariance:
    """MVS (Ibragimov and Gusev, 2019): chances in proportion to importance, up to 1."""

    share: float

    def draw(self, sample: Sample, gradients: Gradients, seed: int, team: Team) -> np.ndarray:
        n_rows = gradients.n_all_rows
        gradient_sum, hessian_sum = bound_sums(gradients, team)
        counts = sample.count_buckets(
            n_rows / gradient_sum, _HESSIAN_IMPORTANCE * n_rows / hessian_sum
        )
        # For each bucket, the slope at which the sample has its size if all higher ones are kept.
        # The true slope is the steepest of these.
        importance_up_to = np.cumsum(counts * BUCKET_EDGES[:-1])
        wanted = np.cumsum(counts) - (1 - self.share) * n_rows
        some = importance_up_to > 0
        return sample.draw(seed, slope=(wanted[some] / importance_up_to[some]).max(initial=0))


@dataclass(frozen=True)
class Restricted:
    """Another way of sampling, from which all but the eligible rows are then removed.

    The others are held out, or lack the tree's target. They must not count towards
    `min_samples_leaf`, even where their gradients are 0.
    """

    #: A mask of targets by rows, or of one by rows for all outputs.
    is_eligible: np.ndarray
    other: "Sampling"

    def draw(self, sample: Sample, gradients: Gradients, seed: int, team: Team) -> np.ndarray:
        sample.restrict_to(self.is_eligible[gradients.output % len(self.is_eligible)])
        return self.other.draw(sample, gradients, seed, team)


Sampling = Uniform | OneSide | MinimalVariance | Restricted
