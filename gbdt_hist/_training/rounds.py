"""One round's trees: each output's in turn on all threads, or side by side on a thread each."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._core.common.threads import Team
from .._core.common.tree import Tree
from .._core.data.dataset import Dataset
from .._core.grow.quantiles import LineSearch
from .._core.grow.shrinkage import make_monotone, shrink
from .._core.objective.gradients import Gradients
from .._core.objective.losses import Derivatives
from .learner import TreeLearner, TreeSettings
from .losses import Loss, SearchedLoss
from .penalties import PenaltyDecay, Start, measure_start
from .rows import Rows

# A thread that shares a tree is busy half of the time if it has this many codes to itself.
_HALF_BUSY_CODES = 200_000
# Over a whole tree, a slot of the histograms takes as long as this many codes.
_CODES_PER_SLOT = 50
# Side by side, each thread has its own gradients and lists of rows. That must buy some time.
_MIN_GAIN = 1.1
# They take about 50 bytes a row, so this keeps a thread to about 50 MB.
_MAX_OWN_ROWS = 2**20


@dataclass(frozen=True)
class Objective:
    """A loss on rows, whose scores change in place."""

    rows: Rows
    loss: Loss
    derivatives: Derivatives
    #: As outputs by rows.
    scores: np.ndarray

    def gradients(self, team: Team, sampled: bool = False) -> Gradients:
        rows, unit_hessian = self.rows, self.loss.unit_hessian
        return Gradients(
            self.derivatives,
            len(rows),
            rows.weights,
            unit_hessian,
            team,
            sampled,
            rows.shard.numbers,
        )

    def each_gradients(self, team: Team) -> Iterator[Gradients]:
        """The gradients of each output in turn, at the current scores."""
        gradients = self.gradients(team)
        self.derivatives.start_round(team)
        for output in range(len(self.scores)):
            gradients.compute(output)
            yield gradients

    def sums_by_output(self, team: Team) -> list[Start]:
        """What the fading penalties start from."""
        rows, loss = self.rows, self.loss
        has_no_outliers = loss.tame(rows) is rows
        return [
            measure_start(loss, rows, has_no_outliers, gradients, team)
            for gradients in self.each_gradients(team)
        ]


@dataclass(frozen=True)
class Recipe:
    """What all trees of a fit are made from."""

    objective: Objective
    dataset: Dataset
    settings: TreeSettings
    fading: PenaltyDecay | None
    #: The rows' weights in a line search.
    search_weights: np.ndarray | None
    seed: int


class Rounds:
    def __init__(self, recipe: Recipe, team: Team) -> None:
        self._recipe, self._team = recipe, team
        self._shared: _TreeMaker | None = None
        self._own = threading.local()
        # Workers exchange the sums of one tree at a time, also where each has all rows.
        is_shared = recipe.settings.parallel_mode.workers.size > 1
        n_outputs = len(recipe.objective.scores)
        if is_shared or not _is_quicker_side_by_side(n_outputs, recipe.dataset, team):
            self._shared = _TreeMaker(recipe, team)

    def after(self, trees: Sequence[Tree], step: float) -> list[Tree]:
        """The round that follows these trees. Its values are added to the scores."""
        objective = self._recipe.objective
        objective.derivatives.start_round(self._team)
        outputs = range(len(objective.scores))
        if self._shared:
            return [self._shared.make(output, trees, step) for output in outputs]
        return self._team.map(lambda output: self._own_maker().make(output, trees, step), outputs)

    def _own_maker(self) -> "_TreeMaker":
        if not hasattr(self._own, "maker"):
            recipe, team = self._recipe, self._team
            n_makers = min(team.size, len(recipe.objective.scores))
            share = recipe.settings.histogram_bytes // n_makers
            settings = replace(recipe.settings, histogram_bytes=share)
            self._own.maker = _TreeMaker(replace(recipe, settings=settings), team.solo())
        return self._own.maker


class _TreeMaker:
    def __init__(self, recipe: Recipe, team: Team) -> None:
        objective, settings = recipe.objective, recipe.settings
        self._recipe, self._team = recipe, team
        self._gradients = objective.gradients(team, sampled=settings.sampling is not None)
        self._learner = learner = TreeLearner(recipe.dataset, self._gradients, settings, team)
        if isinstance(objective.loss, SearchedLoss):
            n_leaves = len(learner.bounds)
            self._search = LineSearch(learner.leaf_of_row, n_leaves, recipe.search_weights, team)

    def make(self, output: int, earlier: Sequence[Tree], step: float) -> Tree:
        """An output's tree in the round that follows the `earlier` trees."""
        recipe, scores = self._recipe, self._recipe.objective.scores
        self._gradients.compute(output)
        if recipe.fading:
            penalties = recipe.fading.penalties(output, self._gradients, self._team)
            self._learner.regularise(penalties, len(earlier) // len(scores))
        previous = earlier[output - len(scores)] if earlier else None
        tree = self._learner.grow(len(earlier) + output, previous, recipe.seed)
        self._choose_steps(tree, output, step)
        self._learner.add_to_scores(tree, scores[output])
        return tree

    def _choose_steps(self, tree: Tree, output: int, step: float) -> None:
        objective, monotone_signs = self._recipe.objective, self._recipe.settings.monotone_signs
        loss = objective.loss
        if isinstance(loss, SearchedLoss):
            loss.search(self._search, tree.leaves, objective.rows.y, objective.scores, output)
            if monotone_signs is not None:
                make_monotone(tree.splits, tree.leaves, monotone_signs)
        shrink(tree, step, loss.growth)


def _is_quicker_side_by_side(n_outputs: int, dataset: Dataset, team: Team) -> bool:
    """Threads wait for each other at every split of a shared tree, or else once a round."""
    if min(n_outputs, team.size) == 1 or dataset.n_rows > _MAX_OWN_ROWS:
        return False
    codes = dataset.n_rows * dataset.codes_per_row + _CODES_PER_SLOT * dataset.n_slots
    shared_speed = max(1, team.size * codes / (codes + _HALF_BUSY_CODES * team.size))
    return n_outputs / math.ceil(n_outputs / team.size) > _MIN_GAIN * shared_speed
