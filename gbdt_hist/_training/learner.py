"""Fits one tree to the current gradients, at low precision if that suffices and else at high."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .._core.categorical_split import LevelRule
from .._core.common.threads import Team
from .._core.common.tree import Tree
from .._core.data.dataset import Dataset
from .._core.grow.grower import Grower
from .._core.grow.leaf_values import LeafFitter, is_resolved
from .._core.objective.gradients import Gradients
from .._core.objective.quantize import Quantizer, bound_sums
from .._core.objective.sampling import Sample
from .packing import MAX_ALWAYS_PRECISE_ROWS, Packing, high_precision_packing, low_precision_packing
from .parallel_mode import ParallelMode
from .penalties import Penalties
from .pruning import Pruner
from .sampling import Sampling

# 2**32 over the golden ratio: the trees of neighbouring seeds then share no random numbers.
_SEED_STRIDE = 0x9E3779B9
# Sets the draw of rows apart from the draw of features and from rounding.
_ROW_SEED = 0x5BD1E995


@dataclass(kw_only=True)
class TreeSettings:
    max_leaves: int | None
    max_depth: int | None
    min_samples_leaf: int
    min_hessian: float
    min_gain: float
    l1: float
    l2: float
    cat_smooth: float
    cat_l2: float
    max_cat_threshold: int
    max_cat_to_onehot: int
    max_features: float
    max_features_per_tree: float = 1.0
    random_thresholds: bool = False
    path_smooth: float = 0.0
    #: The largest size of a leaf's value, before the learning rate.
    max_value: float = math.inf
    #: Per column, 1.0 or -1.0 where the model must rise or fall with it, else 0.0.
    monotone_signs: np.ndarray | None
    #: Sets of columns. A branch splits on columns of one set. A number n means any n columns.
    interaction_groups: Sequence[Collection[int]] | int | None
    #: For each of the table's last columns, the user's column that it is derived from.
    derived_from: Sequence[int] = ()
    #: Outputs by columns: 1 where the output's trees leave the column out.
    hidden_by_output: np.ndarray | None = None
    #: By categorical column, where its splits are not plain.
    level_rules: Mapping[int, LevelRule] = field(default_factory=dict)
    #: Whether a few rows have gradients beside which low precision would round the others to 0.
    has_outliers: bool = False
    sampling: Sampling | None
    parallel_mode: ParallelMode
    #: The memory for histograms. Beyond it, they are evicted and both children are summed.
    histogram_bytes: int = 2**29


class TreeLearner:
    """After `grow`, `leaf_of_row` has each row's leaf, and `bounds` each leaf's allowed values."""

    def __init__(
        self, dataset: Dataset, gradients: Gradients, settings: TreeSettings, team: Team
    ) -> None:
        self._pruner = Pruner(settings.min_samples_leaf, gradients.n_all_rows)
        settings = replace(settings)  # The grower reads this copy anew for each tree.
        self._gradients, self._settings, self._team = gradients, settings, team
        self._sample = Sample(gradients, team)
        self._high = high_precision_packing(dataset.n_all_rows, gradients.constant_hessian)
        # With very many slots, flushing the cells would cost more than filling them.
        max_flushes = dataset.codes_per_row / max(dataset.n_summed_slots, 1)
        self._low = low_precision_packing(
            dataset.n_all_rows, gradients.constant_hessian, max_flushes
        )
        self._high_quantizer = Quantizer(gradients, self._high.struct, team)
        self._low_quantizer = Quantizer(gradients, self._low.struct, team)
        self._may_be_low = (
            dataset.n_all_rows > MAX_ALWAYS_PRECISE_ROWS and not settings.has_outliers
        )
        if settings.sampling is not None:
            self._has_missing = team.cluster.max(dataset.find_missing(team)).view(np.uint8)
        max_planes = max(each.struct["sums"]["n_planes"] for each in (self._high, self._low))
        exchange = settings.parallel_mode.exchange(len(dataset.layout.features))
        self._grower = Grower(dataset, settings, max_planes, exchange, team)
        self.leaf_of_row: np.ndarray = self._grower.leaf_of_row
        self.bounds: np.ndarray = self._grower.bounds
        self._fitter = LeafFitter(
            gradients, self.leaf_of_row, self.bounds, settings.l1, settings.l2, team
        )

    def regularise(self, penalties: Penalties, round_index: int) -> None:
        """Set the penalties of the next trees."""
        self._grower.l2 = self._fitter.l2 = penalties.l2
        self._grower.level_noise = penalties.level_noise
        self._pruner.start_round(round_index, penalties)
        self._fitter.has_intercept = penalties.has_intercept

    def grow(self, index: int, previous: Tree | None, seed: int) -> Tree:
        """Tree number `index`, with Newton leaf values. `previous` is its output's last tree.

        Rounding does not depend on `seed`, so a fit without sampling repeats without one.
        """
        seed = (seed + index * _SEED_STRIDE) % 2**32
        if (hidden := self._settings.hidden_by_output) is not None:
            self._grower.hidden = hidden[index % len(hidden)]
        self._settings.min_samples_leaf = self._pruner.min_samples_leaf(previous)
        if self._settings.sampling is not None:
            self._settings.sampling.draw(
                self._sample, self._gradients, seed ^ _ROW_SEED, self._team
            )
        tree = self._grow_low_precision(index, previous, seed) if self._may_be_low else None
        if tree is None:
            tree = self._grow_high_precision(seed)
        if self._settings.sampling is not None:
            self._grower.redirect_unseen_missing(tree, self._has_missing)
        return tree

    def _grow_low_precision(self, index: int, previous: Tree | None, seed: int) -> Tree | None:
        gradients = self._gradients
        scales = self._scales(self._low, gradients.largest_gradient, gradients.largest_hessian)
        # Skip low precision if it would not have sufficed for the previous tree.
        if previous is not None and not self._resolves(previous, *scales):
            return None
        self._low_quantizer.quantize(*scales, stochastic=True, seed=index)
        tree = self._grow_and_prune(self._low_quantizer, seed)
        self._fitter.fit(
            tree,
            gradients.n_all_rows * gradients.largest_gradient,
            gradients.n_all_rows * gradients.largest_hessian,
        )
        return tree if self._resolves(tree, *scales) else None

    def _grow_high_precision(self, seed: int) -> Tree:
        gradient, hessian = bound_sums(self._gradients, self._team)
        gradient_scale, hessian_scale = self._scales(self._high, gradient, hessian)
        self._high_quantizer.quantize(gradient_scale, hessian_scale, stochastic=False, seed=0)
        tree = self._grow_and_prune(self._high_quantizer, seed)
        self._fitter.fit(tree, gradient, hessian)
        return tree

    def _grow_and_prune(self, quantizer: Quantizer, seed: int) -> Tree:
        tree = self._grower.grow(quantizer, seed)
        return self._pruner.prune(tree, self.leaf_of_row, self.bounds)

    def add_to_scores(self, tree: Tree, scores: np.ndarray) -> None:
        """Add the values of the tree last grown to the training rows' scores."""
        self._fitter.add_to_scores(tree, scores)

    def _scales(self, packing: Packing, gradient: float, hessian: float) -> tuple[float, float]:
        """The quantization scales that map these largest values to the packing's integers."""
        constant = self._gradients.constant_hessian
        return (
            gradient / packing.max_gradient,
            1.0 if constant else hessian / packing.max_hessian,
        )

    def _resolves(self, tree: Tree, gradient_scale: float, hessian_scale: float) -> bool:
        hessian_scale *= not self._gradients.constant_hessian
        is_full = len(tree.leaves) == len(self.bounds)
        return is_resolved(tree, gradient_scale, hessian_scale, is_full)
