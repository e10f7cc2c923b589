"""The boosting loop, a round at a time.

scores = base_score
for each round:
    for each output:
        tree = fit a tree to the gradients of the loss at the scores
        scores[output] += learning_rate * tree(rows)

Where the outputs share their trees, a round is one tree; see shared_tree.py.
"""

import copy
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Self

import numpy as np

from .._binning.binning import BinSettings, bin_table
from .._core.common.threads import Team
from .._core.common.tree import Tree
from .._input.table import Table
from .._model.forest import Forest
from .directions import measure_directions
from .divergence import check_not_diverged
from .learner import TreeSettings
from .losses import LineSearchLoss, Loss
from .objective import Objective
from .penalties import PenaltyDecay
from .predicted_rows import PredictedRows
from .pruning import large_leaf_share
from .rounds import Rounds, TreeInputs, is_quicker_side_by_side
from .rows import Rows, check_every_target_is_known
from .sampling import Restricted, Uniform
from .shared_tree import SharedRounds
from .target_encoding.encoded_table import EncodedTable
from .target_encoding.encoder import Encoding, encode_levels
from .underfitting import has_underfitted_leaf


@dataclass(frozen=True, kw_only=True)
class Settings:
    learning_rate: float
    seed: int
    target_statistics: bool
    #: Whether a penalty that decays with the gradients replaces the fixed `tree.l2`.
    l2_decays: bool
    #: Whether several outputs have one tree a round.
    shares_trees: bool = False
    #: The features that linear leaves may read, or None for constant leaves.
    linear_features: np.ndarray | None = None
    bins: BinSettings
    tree: TreeSettings


class Booster:
    """Fits a forest to rows, or adds rounds to the forest `start`.

    The rows come from `for_training` and `with_normalized_weights`. Those marked `held` are binned
    and scored like the others, but the trees do not learn from them until `train_on_all_rows`.
    """

    #: The time that `rewind` takes for a round, at most, as a share of the time to grow it.
    rewind_cost = 0.1

    def __init__(
        self,
        rows: Rows,
        loss: Loss,
        settings: Settings,
        team: Team,
        start: Forest | None = None,
        held: np.ndarray | None = None,
    ) -> None:
        self.rows, self.loss, self._settings, self.team = rows, loss, settings, team
        self.learning_rate = settings.learning_rate
        check_every_target_is_known(rows)
        clipped = loss.clip_outliers(rows)
        loss.adapt(clipped)
        self._has_outliers = clipped.y is not rows.y
        self.base_score = loss.base_score(clipped, team) if start is None else start.base_score
        #: The raw scores of the rows, as outputs by rows.
        self.scores = np.empty((len(self.base_score), len(rows)))
        rows.reset_scores(self.scores, self.base_score, team)
        self._objective = Objective(rows, loss, loss.derivatives(rows, self.scores), self.scores)
        self._encoded = encoded = self._encode_targets(clipped, held)
        self._decay = self._plan_decay()
        self._plan_sharing(clipped)
        #: Their features are the columns of the encoded table, not the user's.
        self._trees: list[Tree] = []
        if start is not None:
            self._trees += map(encoded.resume(start).tree, range(start.n_trees))
            self._predicted = PredictedRows(encoded.table, None)
            self.rewind(start.n_rounds)
        self._dataset = bin_table(encoded.table, rows.weights, settings.bins, team, rows.shard)
        self._predicted = PredictedRows(encoded.table, self._dataset, are_its_own=True)
        self.n_bundles: int = self._encoded.count_bundles(self._dataset.layout)
        self._prepare(held)

    def rewind(self, n_rounds: int) -> None:
        """Drop the later rounds. Subtracting their values would not give the same bits."""
        del self._trees[n_rounds * self._trees_per_round :]
        self.rows.reset_scores(self.scores, self.base_score, self.team)
        if self._trees:
            forest = Forest.from_trees(self.base_score, self._trees, self._encoded.ranks)
            self._predicted.add_scores(forest, self.scores.T, self.team)

    def train_on_all_rows(self) -> None:
        """Hold no row out of the next rounds."""
        self.stop_growing()  # Free the old histograms before the new ones are allocated.
        self._prepare(None)

    def stop_growing(self) -> None:
        """Free the gradients and histograms. Only `train_on_all_rows` allows more rounds."""
        vars(self).pop("_rounds", None)

    @property
    def n_rounds(self) -> int:
        return len(self._trees) // self._trees_per_round

    def add_round(self) -> None:
        self._trees += self._rounds.grow_next(self._trees, self.learning_rate)

    def is_underfitted(self) -> bool:
        """Whether a leaf of a late round still has an error that is far beyond chance."""
        last = usual = self.n_rounds - 1
        # Pruned fits have rounds of only large leaves, in which a few rows would not show.
        if self._decay and any(state.dispersion for state in self._decay.initial_states):
            while usual > 0 and large_leaf_share(usual):
                usual -= 1
        return any(map(self._has_underfitted_leaf, sorted({last, usual})))

    def _has_underfitted_leaf(self, round_index: int) -> bool:
        trees = self._trees[round_index * self._trees_per_round :][: self._trees_per_round]
        forest = Forest.from_trees(self.base_score, trees, self._encoded.ranks)
        leaves = np.empty((len(self.rows), len(trees)), np.int32)
        self._predicted.find_leaves(forest, leaves, self.team)
        by_output = zip(
            self._objective.gradients_by_output(self.team), cycle(leaves.T), cycle(trees)
        )
        return any(
            has_underfitted_leaf(
                gradients.arrays()[0], leaf_of_row, len(tree.leaves), self.rows.cluster
            )
            for gradients, leaf_of_row, tree in by_output
        )

    def forest(self, first_round: int = 0, stop: int | None = None) -> Forest:
        """The trees of a range of rounds, over the user's own columns."""
        n_trees = self._trees_per_round
        trees = self._trees[first_round * n_trees : None if stop is None else stop * n_trees]
        forest = self._encoded.for_model(Forest.from_trees(self.base_score, trees))
        check_not_diverged(forest)
        return forest

    def other_rows(self, table: Table) -> PredictedRows:
        """Rows that this booster's `forest` is to predict, round after round."""
        return PredictedRows(table, self._dataset)

    def sibling(self, rows: Rows, loss: Loss, held: np.ndarray | None) -> "Booster":
        """A booster with these settings and the rounds so far, which goes on with other rows."""
        start = self.forest() if self.n_rounds else None
        return Booster(rows, loss, self._settings, self.team, start, held)

    def restarted(self, settings: Settings, team: Team) -> Self:
        """A booster without rounds, which shares this one's bins but grows other trees.

        Of `settings`, those for bins, target statistics and the L2 penalty have no effect.
        """
        other, rows, loss = copy.copy(self), self.rows, self.loss
        other._settings, other.team, other.learning_rate = settings, team, settings.learning_rate
        other.scores, other._trees = rows.initial_scores(self.base_score), []
        other._objective = Objective(rows, loss, loss.derivatives(rows, other.scores), other.scores)
        other._plan_sharing(loss.clip_outliers(rows) if settings.shares_trees else rows)
        other._prepare(None)
        return other

    def is_quicker_side_by_side(self, n_boosters: int) -> bool:
        """Whether so many boosters on these bins should each have a thread to themselves."""
        return is_quicker_side_by_side(n_boosters, self._dataset, self.team)

    def snapshot(self) -> Self:
        """A copy whose `forest` stays as it is now. It holds no bins, and cannot add rounds."""
        snapshot = copy.copy(self)
        snapshot._trees = self._trees.copy()
        del snapshot._dataset, snapshot._predicted
        snapshot.stop_growing()
        return snapshot

    def _prepare(self, held: np.ndarray | None) -> None:
        """Set up the next rounds, which leave out the rows marked `held`."""
        rows, tree = self.rows, self._settings.tree
        derived_from = [*rows.table.derived_from, *self._encoded.derived_from]
        sampling, weights = tree.sampling, rows.weights
        if held is not None and isinstance(self.loss, LineSearchLoss):
            weights = np.where(held, 0.0, 1.0 if weights is None else weights)
        is_eligible = None if held is None else ~held[None]
        if rows.has_missing_targets and not self._directions:
            is_eligible = rows.known_targets() & (True if is_eligible is None else is_eligible)
        if is_eligible is not None:
            sampling = Restricted(np.ascontiguousarray(is_eligible), sampling or Uniform(1.0))
        tree = replace(
            tree,
            min_hessian=tree.min_hessian * rows.repeat_weight() * self.loss.min_hessian_factor,
            monotone_signs=None
            if tree.monotone_signs is None
            else np.pad(tree.monotone_signs, (0, len(derived_from))),
            derived_from=derived_from,
            level_rules=self._encoded.level_rules,
            hidden_by_output=self._encoded.hidden_by_output(len(self.base_score)),
            has_outliers=self._has_outliers,
            sampling=sampling,
        )
        seed = self._settings.seed
        inputs = TreeInputs(
            self._objective,
            self._dataset,
            tree,
            self._decay,
            weights,
            seed,
            self._settings.linear_features,
        )
        self._rounds = (
            SharedRounds(inputs, self._directions, self.team)
            if self._directions
            else Rounds(inputs, self.team)
        )

    def _encode_targets(self, rows: Rows, held: np.ndarray | None) -> EncodedTable:
        if not self._settings.target_statistics:
            return EncodedTable(rows.table, Encoding())
        gradients = self.loss.initial_gradients(rows, self.base_score, self.team)
        encoding = encode_levels(rows, gradients, len(self.base_score), self.team, held)
        return EncodedTable(rows.table, encoding)

    def _plan_sharing(self, clipped: Rows) -> None:
        self._trees_per_round = 1 if self._settings.shares_trees else len(self.base_score)
        self._directions = None
        if self._trees_per_round < len(self.base_score):
            self._directions = measure_directions(self._objective, clipped, self.team)

    def _plan_decay(self) -> PenaltyDecay | None:
        settings, level_noise = self._settings, self._encoded.level_noise
        # A line search ignores the L2 penalty, which would then only prevent splits.
        l2_decays = settings.l2_decays and not isinstance(self.loss, LineSearchLoss)
        if not (l2_decays or level_noise):
            return None
        states = self._objective.initial_states(self.team)
        if settings.shares_trees and self.loss.link == "softmax":
            # Trees that classes share overfit little, and pruning them cost up to 4% of the loss.
            states = [each._replace(dispersion=0.0) for each in states]
        fixed_l2 = None if l2_decays else settings.tree.l2
        return PenaltyDecay(states, fixed_l2, level_noise, bool(self._encoded.derived_from))
