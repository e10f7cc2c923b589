"""A model's trees as a table with a row for each node. A tree's splits come before its leaves."""

import json
from functools import cache

import numpy as np

from .._core.common.tree import LISTED, RANKED
from .._input.schema import Schema
from .describe import feature_labels, mean_below, split_label
from .forest import Forest

_to_json = json.JSONEncoder(ensure_ascii=False).encode


def node_table(forest: Forest, schema: Schema) -> dict[str, np.ndarray]:
    """`ExplainMixin.nodes` describes the columns."""
    splits, leaves, offsets = forest.splits, forest.leaves, forest.split_offsets
    split_trees, leaf_trees = forest.split_trees(), forest.leaf_trees()
    roots, n_splits = 2 * offsets[:-1] + np.arange(forest.n_trees), np.diff(offsets)
    split_rows = np.arange(len(splits)) + offsets[split_trees] + split_trees
    leaf_rows = np.arange(len(leaves)) + offsets[leaf_trees + 1]
    trees = np.arange(forest.n_trees).repeat(2 * n_splits + 1)
    nodes = np.arange(len(trees)) - roots[trees]

    def column(of_splits: object, of_leaves: object, dtype: type = np.int64) -> np.ndarray:
        values: np.ndarray = np.empty(len(trees), dtype)
        values[split_rows], values[leaf_rows] = of_splits, of_leaves
        return values

    left, right = (
        np.where(splits[side] < 0, n_splits[split_trees] + ~splits[side], splits[side])
        for side in ("left", "right")
    )
    parents = np.full(len(trees), -1)
    for children in left, right:
        parents[roots[split_trees] + children] = nodes[split_rows]
    levels, levels_left = _listed_levels(forest, schema)
    names, features = _labels(schema), splits["feature"]
    owners = schema.owners[features]
    table = {
        "tree": trees,
        "node": nodes,
        "parent": parents,
        "depth": _depths(roots[trees] + parents.clip(0)),
        "left": column(left, -1),
        "right": column(right, -1),
        "leaf": column(-1, nodes[leaf_rows] - n_splits[leaf_trees]),
        "feature": column(owners, -1),
        "feature_name": column(names[owners], "", object),
        "derived": column(np.where(features == owners, "", names[features]), "", object),
        "threshold": column(np.where(levels == "", splits["threshold"], np.nan), np.nan, float),
        "levels": column(levels, "", object),
        "levels_left": column(levels_left, False, bool),
        "missing_left": column(_sends_missing_left(forest), False, bool),
        "gain": column(splits["gain"], 0.0, float),
        "count": column(splits["count"], leaves["count"]),
        "hessian": column(splits["weight"], leaves["weight"], float),
    }
    values = np.column_stack(
        [column(mean_below(forest, each), each, float) for each in forest.values.T]
    )
    in_first_round = trees < forest.trees_per_round
    values[in_first_round] += forest.base_score.reshape(-1, forest.leaf_width)[
        trees[in_first_round]
    ]
    if forest.vectors is None:
        table["value"] = values[:, 0]
    else:
        table["value"] = np.fromiter(values.tolist(), object, len(trees))
    if splits["zero_is_missing"].any():
        table["zero_is_missing"] = column(splits["zero_is_missing"] != 0, False, bool)
    if len(forest.terms):
        table["terms"] = column("", _terms_by_leaf(forest, names), object)
    return table


def _depths(parents: np.ndarray) -> np.ndarray:
    """By pointer jumping, as trees may be very deep. A root is its own parent."""
    depths = (parents != np.arange(len(parents))).astype(np.int64)
    while (further := depths[parents]).any():
        depths, parents = depths + further, parents[parents]
    return depths


def _sends_missing_left(forest: Forest) -> np.ndarray:
    splits = forest.splits
    is_left, is_ranked = splits["missing_left"] != 0, splits["categorical"] == RANKED
    ranked = splits[is_ranked]
    is_left[is_ranked] = forest.ranks[ranked["first_level"]] <= ranked["threshold"]
    return is_left


def _listed_levels(forest: Forest, schema: Schema) -> tuple[np.ndarray, np.ndarray]:
    """Per split, a JSON list of levels or else "", and whether those go left.

    They are the levels that go the other way than unseen ones. A model drops levels that act as
    unseen ones, so the other side cannot be listed.
    """

    @cache
    def words(feature: int) -> np.ndarray:
        order = schema.orders.get(feature)
        levels = (order.levels if order else schema.levels[feature]).tolist()
        return np.array([_to_json(level) for level in levels], object)

    @cache
    def has_unseen_code(feature: int) -> bool:
        order = schema.orders.get(feature)
        return order.is_unseen_apart if order else schema.unseen_code(feature) >= 0

    def describe(feature: int, left: np.ndarray, missing_left: bool) -> tuple[str, bool]:
        """`left` are sorted codes. The one after the last level stands for unseen levels."""
        levels, unseen_left = words(feature), missing_left
        if has_unseen_code(feature):
            unseen_left = len(left) > 0 and left[-1] == len(levels)
            left = left[: len(left) - unseen_left]
        listed = np.delete(levels, left) if unseen_left else levels[left]
        return f"[{', '.join(listed.tolist())}]", not unseen_left

    # Many splits share a threshold, and a list may have very many levels.
    @cache
    def up_to(feature: int, first: int, threshold: float, missing_left: bool) -> tuple[str, bool]:
        if order := schema.orders.get(feature):
            ranks = np.append(np.arange(len(order.levels)), order.positions[len(order.levels)])
        else:
            ranks = forest.ranks[first + 1 :][: schema.n_codes[feature]]
        return describe(feature, np.flatnonzero(ranks <= threshold), missing_left)

    splits, codes, start = forest.splits, forest.listed_levels(), 0
    has_levels = (splits["categorical"] != 0) | np.isin(splits["feature"], list(schema.orders))
    texts, go_left = np.full(len(splits), "", object), np.zeros(len(splits), bool)
    fields = splits[["feature", "categorical", "first_level", "n_levels", "threshold"]]
    missing_left = _sends_missing_left(forest)
    for index in np.flatnonzero(has_levels).tolist():
        feature, kind, first, n_levels, threshold = fields.item(index)
        if kind == LISTED:
            found = describe(feature, codes[start : start + n_levels], missing_left[index])
            start += n_levels
        else:
            found = up_to(feature, first, threshold, missing_left[index])
        texts[index], go_left[index] = found
    return texts, go_left


def _labels(schema: Schema) -> np.ndarray:
    """For each feature that a split may read, derived ones too, what it is."""
    derived = [split_label(schema, j) for j in range(schema.n_features, len(schema.owners))]
    return np.array(feature_labels(schema) + derived, object)


def _terms_by_leaf(forest: Forest, names: np.ndarray) -> list[str]:
    by_leaf: list[list[dict[str, object]]] = [[] for _ in range(len(forest.leaves))]
    terms = forest.terms[["feature", "centre", "slope", "output"]].tolist()
    for leaf, (feature, centre, slope, output) in zip(forest.term_leaves(), terms, strict=True):
        by_leaf[leaf].append(
            {"feature_name": names[feature], "centre": centre, "slope": slope, "output": output}
        )
    return list(map(_to_json, by_leaf))
