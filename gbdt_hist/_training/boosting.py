"""Boosting, a round at a time."""

from dataclasses import dataclass, replace

import numpy as np

from .._core.gradients import Gradients
from .._core.quantiles import LineSearch
from .._core.steps import make_monotone, shrink
from .._core.threads import Team
from .._core.tree import Tree
from .._data.binning import BinSettings, bin_table
from .._model.forest import Forest
from .learner import TreeLearner, TreeSettings
from .losses import Loss, SearchedLoss
from .rows import Rows


@dataclass(frozen=True, kw_only=True)
class Settings:
    learning_rate: float
    seed: int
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
        dataset = bin_table(rows.table, rows.weights, settings.bins, team, rows.shard)
        self.n_bundles: int = dataset.layout.n_bundles
        #: The raw scores of the rows, as outputs by rows.
        self.scores = self.scores_of(rows)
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
        tree = replace(settings.tree, min_hessian=settings.tree.min_hessian * rows.repeat_weight())
        self._learner = learner = TreeLearner(dataset, self._gradients, tree, team)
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
            previous = trees[-n_outputs] if len(trees) >= n_outputs else None
            tree = self._learner.grow(len(trees), previous, self._settings.seed)
            self._choose_steps(tree, output)
            self._learner.add_to_scores(tree, self.scores[output])
            trees.append(tree)

    def forest(self, first_round: int = 0) -> Forest:
        trees = self._trees[first_round * len(self._base_score) :]
        forest = Forest.from_trees(self._base_score, trees)
        if not np.isfinite(forest.leaves["value"]).all():
            raise ValueError("A leaf's value is not finite. Rescale y, or lower learning_rate.")
        return forest

    def scores_of(self, rows: Rows) -> np.ndarray:
        """The raw scores of any rows so far, as outputs by rows."""
        scores = rows.initial_scores(self._base_score)
        if self._trees:
            self.forest().add_scores(rows.table, scores.T, self.team)
        return scores

    def _choose_steps(self, tree: Tree, output: int) -> None:
        loss, trends = self.loss, self._settings.tree.trends
        if isinstance(loss, SearchedLoss):
            loss.search(self._search, tree.leaves, self.rows.y, self.scores, output)
            if trends is not None:
                make_monotone(tree.splits, tree.leaves, trends)
        shrink(tree.leaves, self._settings.learning_rate, loss.growth)
