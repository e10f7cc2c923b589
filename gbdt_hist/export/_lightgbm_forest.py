"""Converts LightGBM's trees to a forest, vectorised over all trees."""

from dataclasses import replace

import numpy as np

from .._core.common.tree import LEAF, NO_RANKS, NO_TERMS, SPLIT, divided_leaves
from .._core.predict.checks import TreeChecks
from .._input.column import Dtype
from .._model.checks import check_forest
from .._model.describe import feature_labels, sum_below
from .._model.forest import Forest, place_levels
from . import _lightgbm_format as lightgbm
from ._lightgbm_columns import Columns
from ._lightgbm_linear import with_linear_leaves
from ._lightgbm_text import TreeBlocks, damaged, read_floats, read_integers, require_each

# One short threshold on an ordered category column becomes a set of up to all of its levels.
_MAX_LEVELS_IN_SETS = 2**26
# LightGBM's gains and hessians are float32, and may have overflowed.
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def read_forest(trees: TreeBlocks, columns: Columns, n_outputs: int, factor: float) -> Forest:
    """The checked forest, with its leaves' values multiplied by `factor`."""
    splits = np.zeros(len(trees.features), SPLIT)
    splits["feature"] = trees.features
    splits["gain"] = read_floats(trees.blocks, "split_gain", trees.n_splits).clip(0, _FLOAT32_MAX)
    for side in "left", "right":
        splits[side] = read_integers(trees.blocks, f"{side}_child", trees.n_splits, -(2**31))
    _set_decisions(trees, splits, columns)
    levels, level_offsets = _set_levels(trees, splits, columns)
    leaves = _read_leaves(trees, factor)
    forest = Forest(
        np.zeros(n_outputs),
        splits,
        leaves,
        levels,
        trees.offsets,
        level_offsets,
        NO_RANKS,
        None,
        NO_TERMS,
        np.zeros_like(trees.offsets),
    )
    _check_children(trees, forest)
    former_places = _renumber_leaves(forest)
    forest = replace(forest, leaves=leaves[former_places])
    forest = with_linear_leaves(forest, trees, former_places, columns.schema, factor)
    for name in "count", "weight":
        splits[name] = sum_below(forest, forest.leaves[name])
    check_forest(forest, columns.schema)
    return forest


def _read_leaves(trees: TreeBlocks, factor: float) -> np.ndarray:
    blocks, sizes = trees.blocks, trees.n_leaves
    values = read_floats(blocks, "leaf_value", sizes)
    leaves = np.zeros(len(values), LEAF)
    with np.errstate(over="ignore"):
        leaves["value"] = values * factor
    require_each(blocks, sizes, np.isfinite(leaves["value"]), "an infinite leaf_value")
    # A tree of one leaf may lack these, and old versions wrote no weights at all.
    for block, size in zip(blocks, sizes, strict=True):
        for name in ("leaf_weight", "leaf_count") if size == 1 else ("leaf_weight",):
            block.fields[name] = block.fields.get(name) or "0 " * size
    leaves["count"] = read_integers(blocks, "leaf_count", sizes)
    leaves["weight"] = read_floats(blocks, "leaf_weight", sizes).clip(0, _FLOAT32_MAX)
    return leaves


def _check_children(trees: TreeBlocks, forest: Forest) -> None:
    checks = TreeChecks(forest)
    for tree, block in enumerate(trees.blocks):
        try:
            checks.check_children(tree)
        except ValueError as error:
            raise damaged(f"{block.title} has children that do not form a tree") from error


def _renumber_leaves(forest: Forest) -> np.ndarray:
    """Number the splits' leaves as in tree.pxd. Returns each leaf's former place in the forest."""
    splits, trees = forest.splits, forest.split_trees()
    first_split, right = forest.split_offsets[trees], splits["right"]
    first_leaf, number = first_split + trees, np.arange(len(splits)) - first_split
    # Leaf k + 1 is the leftmost to the right of split k, and the one that remains is leaf 0.
    leftmost = divided_leaves(splits, forest.split_offsets)
    after_split = np.where(right < 0, ~right, leftmost[first_split + right.clip(0)])
    new_numbers = np.zeros(len(forest.leaves), np.int64)
    new_numbers[first_leaf + after_split] = number + 1
    for children in splits["left"], right:
        is_leaf = children < 0
        children[is_leaf] = ~new_numbers[(first_leaf + ~children)[is_leaf]]
    return np.lexsort((new_numbers, forest.leaf_trees()))


def _set_decisions(trees: TreeBlocks, splits: np.ndarray, columns: Columns) -> None:
    """Set the thresholds, and the side of missing values."""
    is_threshold = trees.decisions & lightgbm.CATEGORICAL == 0
    default_left = trees.decisions & lightgbm.DEFAULT_LEFT != 0
    zero_left = trees.thresholds >= 0
    zero_is_missing = is_threshold & (trees.decisions & lightgbm.ZERO_IS_MISSING != 0)
    has_default = trees.decisions & (lightgbm.NAN_IS_MISSING | lightgbm.ZERO_IS_MISSING) != 0
    splits["missing_left"] = is_threshold & np.where(has_default, default_left, zero_left)
    splits["categorical"] = is_categorical = columns.schema.n_levels[trees.features] >= 0
    # Where zero goes the same way by the threshold, a plain split will do, and is faster.
    splits["zero_is_missing"] = zero_is_missing & ~is_categorical & (zero_left != default_left)
    splits["threshold"] = np.where(splits["categorical"], 0, _around_zero(trees.thresholds))


def _set_levels(
    trees: TreeBlocks, splits: np.ndarray, columns: Columns
) -> tuple[np.ndarray, np.ndarray]:
    """Give each categorical split its levels. Returns all levels, and each tree's offset."""
    levels, n_levels = [np.empty(0, np.int32)], 0
    for k in np.flatnonzero(splits["categorical"]).tolist():
        feature = trees.features[k]
        numbers, codes = columns.numbers[feature], columns.codes[feature]
        if k in trees.sets:
            left = codes[numbers.searchsorted(trees.sets[k])]
        elif columns.schema.dtypes[feature] == Dtype.CATEGORY:
            is_left = numbers <= trees.thresholds[k]
            if trees.decisions[k] & lightgbm.ZERO_IS_MISSING:
                is_left[numbers == 0] = splits["missing_left"][k]
            left = codes[is_left]
        else:
            raise ValueError(
                f"The model cannot be read: column {feature_labels(columns.schema)[feature]!r} is "
                "categorical in some splits and numeric in others."
            )
        levels.append(np.sort(left))
        splits["n_levels"][k] = len(left)
        n_levels += len(left)
        if n_levels > _MAX_LEVELS_IN_SETS:
            raise ValueError(f"The model's splits list over {_MAX_LEVELS_IN_SETS:,} levels.")
    return np.concatenate(levels, dtype=np.int32), place_levels(splits, trees.offsets)


def _around_zero(thresholds: np.ndarray) -> np.ndarray:
    """Move thresholds so that values within 1e-35 of zero go where zero does, as in LightGBM."""
    moved = np.where(thresholds < 0, np.nextafter(-lightgbm.ZERO, -1), lightgbm.ZERO)
    return np.where(np.abs(thresholds) <= lightgbm.ZERO, moved, thresholds)
