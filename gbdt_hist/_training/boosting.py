"""Boosting, a round at a time."""

from dataclasses import dataclass, replace

import numpy as np

from .._binning.binning import BinSettings, bin_table
from .._core.common.threads import Team
from .._core.common.tree import Tree
from .._model.forest import Forest
from .divergence import check_not_diverged
from .learner import TreeSettings
from .losses import Loss, SearchedLoss
from .penalties import PenaltyDecay
from .rounds import Objective, Recipe, Rounds
from .rows import Rows
from .sampling import Uniform, Without
from .target_encoding.encoded_table import EncodedTable
from .target_encoding.encoder import Encoding, encode_levels
from .underfitting import has_underfitted_leaf


@dataclass(frozen=True, kw_only=True)
class Settings:
    learning_rate: float
    seed: int
    target_statistics: bool
    #: Whether the L2 penalty follows the fit, in place of the tree's own.
    l2_decays: bool
    bins: BinSettings
    tree: TreeSettings


class Booster:
    """Fits a forest to tidy rows with unit weights, or carries on from the forest `start`.

    The rows marked `held` are binned and scored like the others, but the trees do not learn from
    them until `learn_all_rows`.
    """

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
        self.step = settings.learning_rate
        tame = loss.tame(rows)
        loss.adapt(tame)
        self.base_score = loss.base_score(tame, team) if start is None else start.base_score
        #: The raw scores of the rows, as outputs by rows.
        self.scores = rows.initial_scores(self.base_score)
        self._objective = Objective(rows, loss, loss.derivatives(rows, self.scores), self.scores)
        self._statistics = statistics = self._learn_statistics(tame, held)
        self._decay = self._plan_decay()
        #: They read the table that has the statistics.
        self._trees: list[Tree] = []
        if start is not None:
            self._trees += map(statistics.resume(start).tree, range(start.n_trees))
            self.rewind(start.n_rounds)
        self._dataset = bin_table(statistics.table, rows.weights, settings.bins, team, rows.shard)
        self.n_bundles: int = self._statistics.count_bundles(self._dataset.layout)
        self._prepare(held)

    def rewind(self, n_rounds: int) -> None:
        """Drop the later rounds. Subtracting their values would not give the same bits."""
        del self._trees[n_rounds * len(self.base_score) :]
        self.scores[:] = self.rows.initial_scores(self.base_score)
        if self._trees:
            forest = Forest.from_trees(self.base_score, self._trees, self._statistics.ranks)
            forest.add_scores(self._statistics.table, self.scores.T, self.team)

    def learn_all_rows(self) -> None:
        """Hold no row out of the next rounds."""
        del self._rounds  # Its histograms need not outlive it.
        self._prepare(None)

    @property
    def n_rounds(self) -> int:
        return len(self._trees) // len(self.base_score)

    def add_round(self) -> None:
        self._trees += self._rounds.after(self._trees, self.step)

    def is_underfitted(self) -> bool:
        """Whether a leaf of the last round still has an error that is far beyond chance."""
        trees = self._trees[-len(self.base_score) :]
        forest = Forest.from_trees(self.base_score, trees, self._statistics.ranks)
        leaves = np.empty((len(self.rows), len(trees)), np.int32)
        forest.find_leaves(self._statistics.table, leaves, self.team)
        by_output = zip(self._objective.each_gradients(self.team), leaves.T, trees, strict=True)
        return any(
            has_underfitted_leaf(
                gradients.arrays()[0], leaf_of_row, len(tree.leaves), self.rows.cluster
            )
            for gradients, leaf_of_row, tree in by_output
        )

    def forest(self, first_round: int = 0, stop: int | None = None) -> Forest:
        n_outputs = len(self.base_score)
        trees = self._trees[first_round * n_outputs : None if stop is None else stop * n_outputs]
        forest = self._statistics.for_model(Forest.from_trees(self.base_score, trees))
        check_not_diverged(forest)
        return forest

    def scores_of(self, rows: Rows) -> np.ndarray:
        """The raw scores of any rows so far, as outputs by rows."""
        scores = rows.initial_scores(self.base_score)
        if self._trees:
            self.forest().add_scores(rows.table, scores.T, self.team)
        return scores

    def _prepare(self, held: np.ndarray | None) -> None:
        """Get ready for rounds that leave out the rows that are held."""
        rows, tree, derived_from = self.rows, self._settings.tree, self._statistics.derived_from
        sampling, weights = tree.sampling, rows.weights
        if held is not None:
            sampling = Without(np.flatnonzero(held), sampling or Uniform(1.0))
            weights = np.where(held, 0.0, 1.0 if weights is None else weights)
        tree = replace(
            tree,
            min_hessian=tree.min_hessian * rows.repeat_weight(),
            monotone_signs=None
            if tree.monotone_signs is None
            else np.pad(tree.monotone_signs, (0, len(derived_from))),
            derived_from=derived_from,
            level_rules=self._statistics.level_rules,
            sampling=sampling,
        )
        seed = self._settings.seed
        recipe = Recipe(self._objective, self._dataset, tree, self._decay, weights, seed)
        self._rounds = Rounds(recipe, self.team)

    def _learn_statistics(self, rows: Rows, held: np.ndarray | None) -> EncodedTable:
        if not self._settings.target_statistics:
            return EncodedTable(rows.table, Encoding())
        slopes = self.loss.slopes(rows, self.base_score, self.team)
        encoding = encode_levels(rows, slopes, len(self.base_score), self.team, held)
        return EncodedTable(rows.table, encoding)

    def _plan_decay(self) -> PenaltyDecay | None:
        settings, level_noise = self._settings, self._statistics.level_noise
        # A line search knows no penalty, which would then only keep leaves from being split.
        l2_fades = settings.l2_decays and not isinstance(self.loss, SearchedLoss)
        if not (l2_fades or level_noise):
            return None
        starts = self._objective.sums_by_output(self.team)
        fixed_l2 = None if l2_fades else settings.tree.l2
        return PenaltyDecay(starts, fixed_l2, level_noise, bool(self._statistics.derived_from))
