"""The boosting loop."""

from dataclasses import dataclass

import numpy as np

from .._core.gradients import Gradients
from .._core.threads import Team
from .._core.tree import Tree
from .._data.binning import bin_table
from .._data.table import Table
from .._model.forest import Forest
from .learner import TreeLearner, TreeSettings
from .losses import Loss


@dataclass(frozen=True, kw_only=True)
class Settings:
    n_rounds: int
    learning_rate: float
    max_bins: int
    seed: int
    tree: TreeSettings


def boost(
    table: Table,
    y: np.ndarray,
    weights: np.ndarray | None,
    loss: Loss,
    settings: Settings,
    team: Team,
) -> Forest:
    """Fit a forest. `y` is targets by rows, and the weights are positive."""
    if weights is not None:
        # Regularisation is then free of their unit. One huge weight would sway a mean.
        weights = None if weights.min() == weights.max() else weights / np.median(weights)
    dataset = bin_table(table, weights, settings.max_bins, team)
    base_score = loss.base_score(y, weights)
    scores = np.repeat(base_score[:, None], table.n_rows, axis=1)
    derivatives = loss.derivatives(y, scores)
    gradients = Gradients(derivatives, table.n_rows, weights, loss.unit_hessian, team)
    learner = TreeLearner(dataset, gradients, settings.tree, team)

    trees: list[Tree] = []
    for round_ in range(settings.n_rounds):
        derivatives.start_round(team)
        for output, output_scores in enumerate(scores):
            gradients.compute(output)
            tree = learner.grow(len(trees), trees[-len(scores)] if round_ else None, settings.seed)
            tree.leaves["value"] *= settings.learning_rate
            learner.add_to_scores(tree, output_scores)
            trees.append(tree)
    return Forest.from_trees(base_score, trees)
