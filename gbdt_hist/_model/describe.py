"""A model in the user's terms, for exports and plots."""

import numpy as np

from .._core.tree import RANKED, Tree
from .._data.schema import Schema


def feature_labels(schema: Schema) -> list[str]:
    """The features' names, or else `x0`, `x1` and so on, as scikit-learn makes them up."""
    if schema.feature_names is None:
        return [f"x{feature}" for feature in range(schema.n_features)]
    return schema.feature_names.tolist()


def sent_left(tree: Tree, index: int, schema: Schema) -> np.ndarray:
    """The sorted codes of the levels that a categorical split sends left."""
    split = tree.splits[index]
    if split["categorical"] == RANKED:
        ranks = tree.ranks[split["first_level"] + 1 :][: schema.n_levels[split["feature"]]]
        return np.flatnonzero(ranks <= split["threshold"])
    return tree.levels[split["first_level"] :][: split["n_levels"]]


def sent_right(tree: Tree, index: int, schema: Schema) -> np.ndarray:
    """The sorted codes of all other levels."""
    n_levels = schema.n_levels[tree.splits["feature"][index]]
    return np.delete(np.arange(n_levels), sent_left(tree, index, schema))


def sum_below(tree: Tree, per_leaf: np.ndarray) -> np.ndarray:
    """Per split, the sum of `per_leaf` over the leaves under it."""
    n_splits = len(tree.splits)
    # With the leaves reversed at the end, ~leaf indexes the list as it is.
    sums = [0] * n_splits + per_leaf[::-1].tolist()
    left, right = tree.splits["left"].tolist(), tree.splits["right"].tolist()
    for k in reversed(range(n_splits)):
        sums[k] = sums[left[k]] + sums[right[k]]
    return np.array(sums[:n_splits], dtype=per_leaf.dtype)


def mean_below(tree: Tree, per_leaf: np.ndarray) -> np.ndarray:
    """Per split, the mean of `per_leaf` over its training rows."""
    return sum_below(tree, per_leaf * tree.leaves["count"]) / tree.splits["count"].clip(1)
