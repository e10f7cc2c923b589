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
from .sampling import Uniform, Without
from .statistics import Statistics, columns_of_many_levels

# The fading L2 penalty starts at this, or at this share of all rows' hessian if that is less.
_FIRST_L2, _FIRST_L2_SHARE = 10.0, 0.5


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
    """Fits a forest to tidy rows with unit weights, or carries on from the forest `start`.

    The rows marked `held` are binned and scored like the others, but the trees do not learn from
    them until `start_again`.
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
        self._base_score = loss.base_score(tame, team) if start is None else start.base_score
        self._trees = [] if start is None else [*map(start.tree, range(start.n_trees))]
        #: The raw scores of the rows, as outputs by rows.
        self.scores = rows.initial_scores(self._base_score)
        self._derivatives = loss.derivatives(rows, self.scores)
        self._gradients = self._new_gradients(sampled=False)
        # A line search knows no penalty, which would then only keep leaves from being split.
        self._l2_fades = settings.fading_l2 and not isinstance(loss, SearchedLoss)
        self._statistics = statistics = self._learn_statistics(tame, held)
        fades = self._l2_fades or bool(statistics.level_noise)
        self._first_sums = [bound_sums(each, team) for each in self._outputs(fades)]
        if start is not None:
            statistics.resume(start).add_scores(statistics.table, self.scores.T, team)
        self._dataset = bin_table(statistics.table, rows.weights, settings.bins, team, rows.shard)
        self.n_bundles: int = self._statistics.count_bundles(self._dataset.layout)
        self._prepare(held)

    def start_again(self) -> None:
        """Drop the trees, and learn from all rows on the same bins."""
        self._trees = []
        self.scores[:] = self.rows.initial_scores(self._base_score)
        del self._learner  # Its histograms need not outlive it.
        self._prepare(None)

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

    def _new_gradients(self, sampled: bool) -> Gradients:
        rows, unit_hessian = self.rows, self.loss.unit_hessian
        return Gradients(
            self._derivatives,
            len(rows),
            rows.weights,
            unit_hessian,
            self.team,
            sampled,
            rows.shard.numbers,
        )

    def _prepare(self, held: np.ndarray | None) -> None:
        """Make the learner, which leaves out the rows that are held."""
        rows, tree, derived_from = self.rows, self._settings.tree, self._statistics.derived_from
        sampling, weights = tree.sampling, rows.weights
        if held is not None:
            sampling = Without(np.flatnonzero(held), sampling or Uniform(1.0))
            weights = np.where(held, 0.0, 1.0 if weights is None else weights)
        self._gradients = self._new_gradients(sampling is not None)
        self._tree_settings = tree = replace(
            tree,
            min_hessian=tree.min_hessian * rows.repeat_weight(),
            trends=None if tree.trends is None else np.pad(tree.trends, (0, len(derived_from))),
            derived_from=derived_from,
            sampling=sampling,
        )
        self._learner = learner = TreeLearner(self._dataset, self._gradients, tree, self.team)
        if isinstance(self.loss, SearchedLoss):
            self._search = LineSearch(learner.leaf_of_row, len(learner.bounds), weights, self.team)

    def _outputs(self, wanted: bool) -> Iterator[Gradients]:
        """The gradients of each output in turn, if they are wanted."""
        if wanted:
            self._derivatives.start_round(self.team)
            for output in range(len(self._base_score)):
                self._gradients.compute(output)
                yield self._gradients

    def _learn_statistics(self, rows: Rows, last: np.ndarray | None) -> Statistics:
        columns = columns_of_many_levels(rows) if self._settings.target_statistics else []
        slopes = self.loss.slopes(rows, self._base_score, self.team)
        return Statistics(rows, columns, slopes, len(self._base_score), self.team, last)

    def _regularise(self, output: int) -> None:
        """Penalties fade with the gradients, so they stay on noisy data and leave clean data."""
        if not self._first_sums:
            return
        first_gradient, first_hessian = self._first_sums[output]
        gradient, hessian = bound_sums(self._gradients, self.team)
        left, l2 = min(gradient / first_gradient, 1.0), self._tree_settings.l2
        if self._l2_fades:
            l2 = min(_FIRST_L2, _FIRST_L2_SHARE * first_hessian) * left
        noises = self._statistics.level_noise
        noise = noises[output] * left * math.sqrt(first_hessian / hessian) if noises else 0.0
        self._learner.regularise(l2, noise)

    def _choose_steps(self, tree: Tree, output: int) -> None:
        loss, trends = self.loss, self._tree_settings.trends
        if isinstance(loss, SearchedLoss):
            loss.search(self._search, tree.leaves, self.rows.y, self.scores, output)
            if trends is not None:
                make_monotone(tree.splits, tree.leaves, trends)
        shrink(tree.leaves, self.step, loss.growth)
