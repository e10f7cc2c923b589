"""One round's trees: each output's in turn on all threads, or side by side on a thread each.

On two cores, with 6 to 16 classes and 1,000 to 5,000 rows, side by side is 1.2 to 2.2 times as
fast.
"""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._core.common.threads import Team
from .._core.common.tree import Tree
from .._core.data.dataset import Dataset
from .._core.grow.leaf_columns import LeafColumns
from .._core.grow.quantiles import LineSearch
from .._core.grow.shrinkage import make_monotone, shrink, smooth_paths
from .._core.objective.gradients import Gradients
from .learner import TreeLearner, TreeSettings
from .linear_leaves import LinearLeaves
from .losses import LineSearchLoss
from .objective import Objective
from .penalties import PenaltyDecay

# A thread that shares a tree is busy half of the time if it has this many bin codes to itself.
_HALF_BUSY_CODES = 200_000
# Over a whole tree, one histogram slot takes as long as this many bin codes.
_CODES_PER_SLOT = 50
# Side by side, each thread has its own gradients and row lists. That memory must gain at least this
# speed-up.
_MIN_SPEEDUP = 1.1
# They take about 50 bytes a row, so this many rows keep a thread to about 50 MB.
_MAX_OWN_ROWS = 2**20


@dataclass(frozen=True)
class TreeInputs:
    """What all trees of a fit are made from."""

    objective: Objective
    dataset: Dataset
    settings: TreeSettings
    penalty_decay: PenaltyDecay | None
    #: The rows' weights in a line search.
    search_weights: np.ndarray | None
    seed: int
    #: The features that linear leaves may read, or None for constant leaves.
    linear_features: np.ndarray | None = None


class Rounds:
    def __init__(self, inputs: TreeInputs, team: Team) -> None:
        self._inputs, self._team = inputs, team
        self._together: TreeFitter | None = None
        self._own = threading.local()
        # Workers exchange the sums of one tree at a time, also where each has all rows.
        is_shared = inputs.settings.parallel_mode.workers.size > 1
        n_outputs = len(inputs.objective.scores)
        if is_shared or not is_quicker_side_by_side(n_outputs, inputs.dataset, team):
            self._together = TreeFitter(inputs, team)

    def grow_next(self, trees: Sequence[Tree], learning_rate: float) -> list[Tree]:
        """The round that follows these trees. Its values are added to the scores."""
        objective = self._inputs.objective
        objective.derivatives.start_round(self._team)
        outputs = range(len(objective.scores))
        if self._together:
            return [self._together.fit(output, trees, learning_rate) for output in outputs]
        return self._team.map(
            lambda output: self._own_fitter().fit(output, trees, learning_rate), outputs
        )

    def _own_fitter(self) -> "TreeFitter":
        if not hasattr(self._own, "fitter"):
            inputs, team = self._inputs, self._team
            n_fitters = min(team.size, len(inputs.objective.scores))
            share = inputs.settings.histogram_bytes // n_fitters
            settings = replace(inputs.settings, histogram_bytes=share)
            self._own.fitter = TreeFitter(replace(inputs, settings=settings), team.solo())
        return self._own.fitter


class TreeFitter:
    def __init__(self, inputs: TreeInputs, team: Team) -> None:
        objective, settings = inputs.objective, inputs.settings
        self._inputs, self._team = inputs, team
        self._gradients = objective.gradients(team, sampled=settings.sampling is not None)
        self._learner = learner = TreeLearner(inputs.dataset, self._gradients, settings, team)
        self._search: LineSearch | None = None
        if isinstance(objective.loss, LineSearchLoss):
            n_leaves = len(learner.bounds)
            self._search = LineSearch(learner.leaf_of_row, n_leaves, inputs.search_weights, team)
        self._linear = self._linear_leaves(objective, self._gradients)

    def fit(self, output: int, earlier: Sequence[Tree], learning_rate: float) -> Tree:
        """An output's tree in the round that follows the `earlier` trees."""
        inputs, scores = self._inputs, self._inputs.objective.scores
        self._gradients.compute(output)
        l2 = inputs.settings.l2
        if inputs.penalty_decay:
            penalties = inputs.penalty_decay.penalties(output, self._gradients, self._team)
            self._learner.regularise(penalties, len(earlier) // len(scores))
            l2 = penalties.l2
        previous = earlier[output - len(scores)] if earlier else None
        tree = self._learner.grow(len(earlier) + output, previous, inputs.seed)
        if self._linear:
            return tree._replace(terms=self._add_linear(tree, output, l2, learning_rate))
        self._set_leaf_values(tree, output, learning_rate)
        self._learner.add_to_scores(tree, scores[output])
        return tree

    def _linear_leaves(self, objective: Objective, gradients: Gradients) -> LinearLeaves | None:
        """For regressions on `gradients`, over the rows that each tree is grown on."""
        inputs, leaf_of_row = self._inputs, self._learner.leaf_of_row
        if inputs.linear_features is None:
            return None
        data = objective.rows.table, inputs.linear_features, inputs.dataset
        columns = LeafColumns(*data, gradients, self._gradients, leaf_of_row, self._team)
        return LinearLeaves(objective, columns)

    def _add_linear(self, tree: Tree, output: int, l2: float, learning_rate: float) -> np.ndarray:
        """Finish a tree that has Newton values, add it to the scores, and return its terms."""
        assert self._linear is not None
        newton_values = tree.leaves["value"].copy()
        self._set_leaf_values(tree, output, learning_rate)
        return self._linear.add(tree, output, newton_values, l2, learning_rate)

    def _set_leaf_values(self, tree: Tree, output: int, learning_rate: float) -> None:
        objective, settings = self._inputs.objective, self._inputs.settings
        loss = objective.loss
        if self._search and isinstance(loss, LineSearchLoss):
            loss.search(self._search, tree.leaves, objective.rows.y, objective.scores, output)
        if settings.path_smooth:
            smooth_paths(tree.splits, tree.leaves, settings.path_smooth)
        is_changed = settings.path_smooth or self._search
        if is_changed and settings.monotone_signs is not None:
            make_monotone(tree.splits, tree.leaves, settings.monotone_signs)
        # The grower's bounds do not reach line searches, intercepts or a shared tree's vectors.
        if (limit := settings.max_value) < math.inf:
            tree.leaves["value"] = tree.leaves["value"].clip(-limit, limit)
        shrink(tree, learning_rate, loss.hessian_growth)


def is_quicker_side_by_side(n_outputs: int, dataset: Dataset, team: Team) -> bool:
    """Threads wait for each other at every split of a common tree, or else once a round."""
    if min(n_outputs, team.size) == 1 or dataset.n_rows > _MAX_OWN_ROWS:
        return False
    codes = dataset.n_rows * dataset.codes_per_row + _CODES_PER_SLOT * dataset.n_slots
    shared_speed = max(1, team.size * codes / (codes + _HALF_BUSY_CODES * team.size))
    return n_outputs / math.ceil(n_outputs / team.size) > _MIN_SPEEDUP * shared_speed
