"""Boosting, a round at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._core.gradients import Gradients
from .._core.quantiles import LineSearch
from .._core.quantize import bound_sums
from .._core.steps import make_monotone, shrink
from .._core.threads import Team
from .._core.tree import Tree
from .._data.binning import BinSettings, bin_table
from .._model.forest import Forest
from .learner import TreeLearner, TreeSettings
from .losses import Loss, SearchedLoss
from .rows import Rows
from .statistics import Statistics, columns_of_many_levels

# The fading L2 penalty starts at this, or at this share of all rows' hessian if that is less.
_FIRST_L2, _FIRST_L2_SHARE = 20.0, 0.2


@dataclass(frozen=True, kw_only=True)
class Settings:
    learning_rate: float
    seed: int
    target_statistics: bool
    #: Whether the L2 penalty follows the fit, in place of the tree's own.
    fading_l2: bool
    bins: BinSettings
    tree: TreeSettings


class Booster:
    """Fits a forest to tidy rows with unit weights, or carries on from the forest `start`."""

    def __init__(
        self, rows: Rows, loss: Loss, settings: Settings, team: Team, start: Forest | None = None
    ) -> None:
        self.rows, self.loss, self._settings, self.team = rows, loss, settings, team
        loss.adapt(rows)
        self._base_score = loss.base_score(rows, team) if start is None else start.base_score
        self._trees = [] if start is None else [*map(start.tree, range(start.n_trees))]
        #: The raw scores of the rows, as outputs by rows.
        self.scores = rows.initial_scores(self._base_score)
        self._derivatives = loss.derivatives(rows, self.scores)
        sampled = settings.tree.sampling is not None
        self._gradients = Gradients(
            self._derivatives,
            len(rows),
            rows.weights,
            loss.unit_hessian,
            team,
            sampled,
            rows.shard.numbers,
        )
        # A line search knows no penalty, which would then only keep leaves from being split.
        fades = settings.fading_l2 and not isinstance(loss, SearchedLoss)
        self._first_sums = [bound_sums(each, team) for each in self._outputs(fades)]
        self._statistics = statistics = self._learn_statistics()
        if start is not None:
            statistics.resume(start).add_scores(statistics.table, self.scores.T, team)
        dataset = bin_table(statistics.table, rows.weights, settings.bins, team, rows.shard)
        self.n_bundles: int = dataset.layout.n_bundles
        trends, derived_from = settings.tree.trends, statistics.derived_from
        self._tree_settings = replace(
            settings.tree,
            min_hessian=settings.tree.min_hessian * rows.repeat_weight(),
            trends=None if trends is None else np.pad(trends, (0, len(derived_from))),
            derived_from=derived_from,
        )
        self._learner = learner = TreeLearner(dataset, self._gradients, self._tree_settings, team)
        if isinstance(loss, SearchedLoss):
            self._search = LineSearch(learner.leaf_of_row, len(learner.bounds), rows.weights, team)

    @property
    def n_rounds(self) -> int:
        return len(self._trees) // len(self._base_score)

    def add_round(self) -> None:
        self._derivatives.start_round(self.team)
        trees, n_outputs = self._trees, len(self._base_score)
        for output in range(n_outputs):
            self._gradients.compute(output)
            self._regularise(output)
            previous = trees[-n_outputs] if len(trees) >= n_outputs else None
            tree = self._learner.grow(len(trees), previous, self._settings.seed)
            self._choose_steps(tree, output)
            self._learner.add_to_scores(tree, self.scores[output])
            trees.append(tree)

    def forest(self, first_round: int = 0) -> Forest:
        trees = self._trees[first_round * len(self._base_score) :]
        forest = self._statistics.for_model(Forest.from_trees(self._base_score, trees))
        if not np.isfinite(forest.leaves["value"]).all():
            raise ValueError("A leaf's value is not finite. Rescale y, or lower learning_rate.")
        return forest

    def scores_of(self, rows: Rows) -> np.ndarray:
        """The raw scores of any rows so far, as outputs by rows."""
        scores = rows.initial_scores(self._base_score)
        if self._trees:
            self.forest().add_scores(rows.table, scores.T, self.team)
        return scores

    def _outputs(self, wanted: bool) -> Iterator[Gradients]:
        """The gradients of each output in turn, if they are wanted."""
        if wanted:
            self._derivatives.start_round(self.team)
            for output in range(len(self._base_score)):
                self._gradients.compute(output)
                yield self._gradients

    def _learn_statistics(self) -> Statistics:
        columns = columns_of_many_levels(self.rows.table, len(self._base_score))
        columns = columns if self._settings.target_statistics else []
        slopes = (each.arrays() for each in self._outputs(bool(columns)))
        return Statistics(self.rows, columns, slopes, self.team)

    def _regularise(self, output: int) -> None:
        """The penalty fades with the gradients, so it stays on noisy data and leaves clean data."""
        l2, noises = self._tree_settings.l2, self._statistics.level_noise
        if self._first_sums:
            gradient, hessian = self._first_sums[output]
            left = min(bound_sums(self._gradients, self.team)[0] / gradient, 1.0)
            l2 = min(_FIRST_L2, _FIRST_L2_SHARE * hessian) * left * math.sqrt(left)
        self._learner.regularise(l2, noises[output] if noises else 0.0)

    def _choose_steps(self, tree: Tree, output: int) -> None:
        loss, trends = self.loss, self._tree_settings.trends
        if isinstance(loss, SearchedLoss):
            loss.search(self._search, tree.leaves, self.rows.y, self.scores, output)
            if trends is not None:
                make_monotone(tree.splits, tree.leaves, trends)
        shrink(tree.leaves, self._settings.learning_rate, loss.growth)
