"""What a forest from outside must satisfy before a kernel reads it. Kernels check nothing."""

import numpy as np

from .._core.tree import RANKED, divided_leaves
from .._data.schema import Schema
from .forest import MAX_RANKS, Forest


def check_forest(forest: Forest, schema: Schema) -> None:
    """Raise a ValueError unless the trees are as tree.pxd describes, over the schema's features.

    Time and memory are in proportion to the forest's arrays, whatever numbers those hold.
    """
    _check_sizes(forest)
    check_children(forest)
    _check_leaf_numbers(forest)
    _check_numbers(forest)
    _check_counts(forest)
    _check_features(forest, schema)
    _check_levels(forest, schema)
    _check_ranks(forest, schema)


def require(holds: np.ndarray | bool | np.bool_, fault: str) -> None:
    if not np.all(holds):
        raise ValueError(f"The model is not valid: {fault}.")


def _check_sizes(forest: Forest) -> None:
    for offsets, items in (
        (forest.split_offsets, forest.splits),
        (forest.level_offsets, forest.levels),
    ):
        fault = "the sizes of its trees do not add up"
        require(len(offsets) == forest.n_trees + 1 > 0, fault)
        require(offsets[0] == 0 and offsets[-1] == len(items), fault)
        require(offsets[1:] >= offsets[:-1], fault)
    require(
        len(forest.leaves) == len(forest.splits) + forest.n_trees, "it lacks or has spare leaves"
    )
    require(
        forest.n_outputs > 0 and forest.n_trees % forest.n_outputs == 0,
        "its trees do not make up whole rounds",
    )


def check_children(forest: Forest) -> None:
    """Raise a ValueError unless the splits form trees, however their leaves are numbered."""
    splits, trees = forest.splits, forest.split_trees()
    first, size = forest.split_offsets[trees], np.diff(forest.split_offsets)[trees]
    number = np.arange(len(splits)) - first
    children = np.stack([splits["left"], splits["right"]])
    # That a child comes later than its parent rules out cycles.
    require(
        np.where(children < 0, ~children <= size, (number < children) & (children < size)),
        "a child is out of range, or comes before its parent",
    )
    # A tree has as many children as nodes below its root, so if none is shared, all are reached.
    require(np.bincount(_child_nodes(forest).ravel()) <= 1, "a node has two parents")


def _check_leaf_numbers(forest: Forest) -> None:
    first, right = forest.split_offsets[forest.split_trees()], forest.splits["right"]
    number = np.arange(len(right)) - first
    divided = divided_leaves(forest.splits, forest.split_offsets)
    new_leaves = np.where(right < 0, ~right, divided[first + right.clip(0)])
    require(new_leaves == number + 1, "its leaves are not numbered in the order of the splits")


def _check_numbers(forest: Forest) -> None:
    splits, leaves = forest.splits, forest.leaves
    for values in forest.base_score, leaves["value"]:
        require(np.isfinite(values), "a score is not finite")
    thresholds = splits["threshold"][splits["categorical"] == 0]
    for values in thresholds, splits["weight"], leaves["weight"]:
        require(~np.isnan(values), "a threshold or weight is NaN")
    require(splits["gain"] >= 0, "a gain is negative or NaN")
    with np.errstate(over="ignore"):
        # Twice, so that no order of summing them overflows.
        require(np.isfinite(2 * splits["gain"].sum()), "its gains have no finite sum")
    require(np.isin(splits["missing_left"], (0, 1)), "a flag is neither 0 nor 1")


def _check_counts(forest: Forest) -> None:
    counts = np.concatenate([forest.splits["count"], forest.leaves["count"]])
    require(counts >= 0, "a count of rows is negative")
    require(
        counts[_child_nodes(forest)].sum(axis=0) == forest.splits["count"],
        "a split's count of rows is not that of its children",
    )


def _child_nodes(forest: Forest) -> np.ndarray:
    """Left and right children, as positions among all the forest's splits and then its leaves."""
    splits, trees = forest.splits, forest.split_trees()
    first, children = forest.split_offsets[trees], np.stack([splits["left"], splits["right"]])
    return first + np.where(children < 0, len(splits) + trees + ~children, children)


def _check_features(forest: Forest, schema: Schema) -> None:
    features = forest.splits["feature"]
    require((features >= 0) & (features < schema.n_features), "a split's feature does not exist")
    kinds = forest.splits["categorical"]
    require(
        np.where(schema.is_categorical[features], np.isin(kinds, (1, RANKED)), kinds == 0),
        "a split is not of its feature's kind",
    )


def _check_levels(forest: Forest, schema: Schema) -> None:
    splits = forest.splits
    first, count = splits["first_level"].astype(np.int64), splits["n_levels"]
    room = np.diff(forest.level_offsets)[forest.split_trees()]
    require(
        (first >= 0) & (count >= 0) & (count <= (room - first) * (splits["categorical"] == 1)),
        "a split's levels are out of range",
    )
    require(count.sum() == len(forest.levels), "its splits do not account for its levels")
    codes, owners = forest.listed_levels(), np.repeat(np.arange(len(splits)), count)
    require(
        (codes >= 0) & (codes < schema.n_levels[splits["feature"][owners]]),
        "a split names a level that does not exist",
    )
    require((np.diff(codes) > 0) | (np.diff(owners) > 0), "a split's levels are not sorted")


def _check_ranks(forest: Forest, schema: Schema) -> None:
    splits = forest.splits[forest.splits["categorical"] == RANKED]
    first, thresholds = splits["first_level"].astype(np.int64), splits["threshold"]
    require(len(splits) > 0 or len(forest.ranks) == 0, "it has ranks that no split reads")
    require(
        first + schema.n_levels[splits["feature"]] < min(len(forest.ranks), MAX_RANKS),
        "a split's ranking is out of range",
    )
    require(np.isin(thresholds, np.arange(255)), "a split's threshold is not a rank")
    require(
        (forest.ranks[first] <= thresholds) == splits["missing_left"],
        "a split and its ranking disagree on missing values",
    )
