"""Reads LightGBM's linear leaves.

Its leaf gives `leaf_const + sum(coeff * x)`, or `leaf_value` if an x is missing. Ours gives
`value + sum(slope * (x - centre))`, or `value`. So `sum(slope * centre) = leaf_value - leaf_const`.
"""

from dataclasses import replace

import numpy as np

from .._core.common.tree import TERM, Tree
from .._input.schema import Schema
from .._model.describe import feature_labels
from .._model.forest import Forest
from ._lightgbm_text import TreeBlocks, read_floats, read_integers, require_each

# LightGBM writes this threshold in place of infinity.
_INFINITE = 1e300


def with_linear_leaves(
    forest: Forest, trees: TreeBlocks, former_places: np.ndarray, schema: Schema, factor: float
) -> Forest:
    """Add the linear leaves, times `factor`. `former_places` has each leaf's index in the text."""
    is_linear = np.array([block.fields.get("is_linear", "0") != "0" for block in trees.blocks])
    if not is_linear.any():
        return forest
    blocks = [trees.blocks[index] for index in np.flatnonzero(is_linear)]
    sizes, leaf_trees = np.array(trees.n_leaves)[is_linear].tolist(), forest.leaf_trees()
    # The forest's number for each leaf of a linear tree, in the order of the text.
    listed = former_places.argsort()[is_linear[leaf_trees]]
    constants = forest.leaves["value"].copy()
    counts = read_integers(blocks, "num_features", sizes, 0, schema.n_features)
    n_terms = np.add.reduceat(counts, np.cumsum([0, *sizes[:-1]])).tolist()
    features = read_integers(blocks, "leaf_features", n_terms, 0, schema.n_features - 1)
    _check_numeric(features, schema)
    with np.errstate(over="ignore"):
        constants[listed] = read_floats(blocks, "leaf_const", sizes) * factor
        slopes = read_floats(blocks, "leaf_coeff", n_terms) * factor
    require_each(blocks, sizes, np.isfinite(constants[listed]), "an infinite leaf_const")
    require_each(blocks, n_terms, np.isfinite(slopes), "an infinite leaf_coeff")

    owners = listed.repeat(counts)
    # Drop zero slopes, for which no centre can be solved. LightGBM itself writes none.
    order = np.flatnonzero(slopes)[owners[slopes != 0].argsort(kind="stable")]
    owners, terms = owners[order], np.zeros(len(order), TERM)
    terms["feature"], terms["slope"] = features[order], slopes[order]
    terms["leaf"] = owners - (forest.split_offsets[leaf_trees] + leaf_trees)[owners]
    offsets = leaf_trees[owners].searchsorted(np.arange(forest.n_trees + 1)).astype(np.int64)
    leaves, is_constant = forest.leaves.copy(), np.bincount(owners, minlength=len(constants)) == 0
    leaves["value"][is_constant] = constants[is_constant]
    forest = replace(forest, leaves=leaves, terms=terms, term_offsets=offsets)
    _set_centres(forest, constants)
    return forest


def _check_numeric(features: np.ndarray, schema: Schema) -> None:
    ordered = features[schema.n_levels[features] >= 0]
    if len(ordered):
        raise ValueError(
            "The model cannot be read: its linear leaves multiply the codes of the category column "
            f"{feature_labels(schema)[ordered[0]]!r}. Train it on that column's .cat.codes."
        )


def _set_centres(forest: Forest, constants: np.ndarray) -> None:
    """Choose the centres: start between the leaf's thresholds, then shift to match `leaf_const`.

    The shift is divided evenly among the terms. That choice affects SHAP values, not predictions.
    """
    terms, owners = forest.terms, forest.term_leaves()
    for tree in map(forest.tree, range(forest.n_trees)):
        tree.terms["centre"] = _middles(tree)
    with np.errstate(over="ignore", invalid="ignore"):
        reached = np.bincount(owners, terms["slope"] * terms["centre"], len(constants))
        lacking = (forest.leaves["value"] - constants - reached)[owners]
        terms["centre"] += lacking / np.bincount(owners)[owners] / terms["slope"]


def _middles(tree: Tree) -> list[float]:
    """Per term, the mean of the thresholds that bound its feature in its leaf."""
    bounds: dict[int, dict[tuple[int, str], float]] = {0: {}, ~0: {}}
    rules = tree.splits[["feature", "threshold", "left", "right"]].tolist()
    for index, (feature, threshold, left, right) in enumerate(rules):
        for child, side in (left, "upper"), (right, "lower"):
            own = {(feature, side): threshold} if abs(threshold) < _INFINITE else {}
            bounds[child] = bounds[index] | own
    middles = []
    for leaf, feature in tree.terms[["leaf", "feature"]].tolist():
        sides = (feature, "lower"), (feature, "upper")
        ends = [bounds[~leaf][side] for side in sides if side in bounds[~leaf]]
        middles.append(sum(ends) / max(len(ends), 1))
    return middles
