"""Gives the leaves of a grown tree their linear terms. _core/grow/linear_leaves.pyx fits them."""

import math

import numpy as np

from .._core.common.tree import Tree
from .._core.grow.leaf_columns import LeafColumns
from .._core.grow.linear_leaves import LinearFitter
from .._input.schema import Schema
from .losses import LineSearchLoss
from .objective import Objective


def numeric_features(schema: Schema) -> np.ndarray:
    """Excludes ordered categories: their numbers are positions, which a warm start may move."""
    return np.setdiff1d(np.flatnonzero(schema.n_levels < 0), list(schema.orders)).astype(np.int32)


class LinearLeaves:
    def __init__(self, objective: Objective, columns: LeafColumns) -> None:
        self._objective, self._fitter = objective, LinearFitter(columns)

    def add(
        self, tree: Tree, output: int, newton_values: np.ndarray, l2: float, learning_rate: float
    ) -> np.ndarray:
        """Add a tree that has its final values to the scores, with terms that are returned."""
        loss, weights, values = self._objective.loss, tree.leaves["weight"], tree.leaves["value"]
        gain = math.fsum(weights * newton_values * newton_values)
        signal = gain and gain / math.fsum(weights)
        if isinstance(loss, LineSearchLoss) and gain:
            # Without a true hessian, Newton's slopes are off by about the same factor as Newton's
            # values, which the line search has corrected.
            learning_rate = max(math.fsum(weights * newton_values * values) / gain, 0.0)
        terms = self._fitter.fit(tree, signal, l2, learning_rate, loss.hessian_growth)
        self._fitter.add_to_scores(values, self._objective.scores[output])
        return terms
