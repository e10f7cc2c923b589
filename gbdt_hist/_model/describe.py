"""A model in the user's terms, for exports and plots."""

import numpy as np

from .._core.common.tree import Tree, sends_left, sums_below
from .._input.schema import Schema
from .forest import Forest


def feature_labels(schema: Schema) -> list[str]:
    """The features' names, or else `x0`, `x1` and so on, as scikit-learn makes them up."""
    if schema.feature_names is None:
        return [f"x{feature}" for feature in range(schema.n_features)]
    return schema.feature_names.tolist()


def split_label(schema: Schema, feature: int) -> str:
    """What a split on the feature reads: a column, `weekday of day` or `count of "a" in review`."""
    name = feature_labels(schema)[schema.owners[feature]]
    if feature < schema.n_features:
        return name
    part, _, word = schema.derived.features[feature - schema.n_features]
    return f'count of "{word}" in {name}' if word else f"{part} of {name}"


def sent_left(tree: Tree, index: int, schema: Schema) -> np.ndarray:
    """The sorted codes of the levels that a categorical split sends left."""
    codes = _level_codes(tree, index, schema)
    return codes[sends_left(tree, index, codes)]


def sent_right(tree: Tree, index: int, schema: Schema) -> np.ndarray:
    """The sorted codes of all other levels."""
    codes = _level_codes(tree, index, schema)
    return codes[~sends_left(tree, index, codes)]


def sends_unseen_left(tree: Tree, index: int, schema: Schema) -> bool:
    code = schema.unseen_code(tree.splits["feature"][index])
    return bool(sends_left(tree, index, np.array([code]))[0])


def _level_codes(tree: Tree, index: int, schema: Schema) -> np.ndarray:
    return np.arange(schema.n_levels[tree.splits["feature"][index]])


def sum_below(forest: Forest, per_leaf: np.ndarray) -> np.ndarray:
    """Per split, the sum of `per_leaf` over the leaves under it."""
    return sums_below(forest.splits, forest.split_offsets, per_leaf)


def mean_below(forest: Forest, per_leaf: np.ndarray) -> np.ndarray:
    """Per split, the mean of `per_leaf` over its training rows."""
    return sum_below(forest, per_leaf * forest.leaves["count"]) / forest.splits["count"].clip(1)
