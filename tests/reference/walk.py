"""The leaf that a row reaches, found in plain Python, and random forests to try it on."""

import math

import numpy as np

from gbdt_hist._core.common.tree import LEAF, NO_RANKS, RANKED, SPLIT, TERM, Tree
from gbdt_hist._model.forest import Forest


def find_leaf(tree, row):
    node = 0 if len(tree.splits) else ~0
    while node >= 0:
        split = tree.splits[node]
        value = float(row[split["feature"]])
        if value < 0 if split["categorical"] else math.isnan(value):
            goes_left = split["missing_left"]
        elif split["categorical"] == RANKED:
            goes_left = tree.ranks[split["first_level"] + 1 + int(value)] <= split["threshold"]
        elif split["categorical"]:
            goes_left = value in tree.levels[split["first_level"] :][: split["n_levels"]]
        else:
            goes_left = value <= split["threshold"]
        node = split["left"] if goes_left else split["right"]
    return ~node


def walk_forest(forest, X):
    """Leaves and raw scores. A categorical column of X holds codes."""
    trees = [forest.tree(index) for index in range(forest.n_trees)]
    leaves = np.array([[find_leaf(tree, row) for tree in trees] for row in X])
    scores = np.tile(forest.base_score, (len(X), 1))
    for index, tree in enumerate(trees):
        first = index * forest.leaf_width % forest.n_outputs
        scores[:, first : first + forest.leaf_width] += leaf_values(tree, leaves[:, index], X)
    return leaves, scores


def leaf_values(tree, leaves, X):
    """Rows by the tree's outputs: what the leaf that each row has reached adds."""
    values = (tree.leaves["value"][:, None] if tree.vectors is None else tree.vectors)[leaves]
    sums = np.zeros_like(values)
    with np.errstate(all="ignore"):
        for term in tree.terms:
            own = leaves == term["leaf"]
            x = X[own, term["feature"]].astype(float)
            sums[own, term["output"]] += term["slope"] * (x - term["centre"])
    return values + np.where(np.abs(sums) < 1e290, sums, 0)


def random_tree(rng, n_splits, X, n_levels, ranks=NO_RANKS):
    """Thresholds and levels come from X, so that rows land exactly on them."""
    splits, leaves, levels = np.zeros(n_splits, SPLIT), np.zeros(n_splits + 1, LEAF), []
    leaves["value"] = rng.normal(size=n_splits + 1)
    parents = {}
    for index, split in enumerate(splits):
        leaf, feature = rng.integers(index + 1), rng.integers(X.shape[1])
        if leaf in parents:
            splits[parents[leaf][0]][parents[leaf][1]] = index
        parents |= {leaf: (index, "left"), index + 1: (index, "right")}
        split["feature"], split["missing_left"] = feature, rng.integers(2)
        split["left"], split["right"] = ~leaf, ~(index + 1)
        if n_levels[feature] < 0:
            value = X[rng.integers(len(X)), feature]
            split["threshold"] = np.inf if np.isnan(value) else value
        elif len(ranks) > n_levels[feature] + 3 and rng.integers(2):
            split["categorical"], split["first_level"] = RANKED, rng.integers(3)
            split["threshold"] = rng.integers(255)
            split["missing_left"] = ranks[split["first_level"]] <= split["threshold"]
        else:
            codes = np.unique(rng.choice(X[:, feature], rng.integers(40)))
            split["categorical"], split["first_level"] = 1, len(levels)
            levels.extend(codes[codes >= 0])
            split["n_levels"] = len(levels) - split["first_level"]
    return Tree(splits, leaves, np.array(levels, np.int32), ranks)


def with_terms(rng, tree, width):
    features = tree.splits["feature"][tree.splits["categorical"] == 0]
    terms = np.zeros(2 * len(features) * width, TERM)
    # Skewed, so that some values have dozens of terms and many have none.
    owners = np.sort(rng.random(len(terms)) ** 3 * len(tree.leaves) * width).astype(int)
    terms["leaf"], terms["output"] = np.divmod(owners, width)
    terms["feature"] = rng.choice(features, len(terms))
    terms["centre"], terms["slope"] = rng.normal(size=(2, len(terms)))
    return tree._replace(terms=terms)


def random_forest(rng, X, n_levels, sizes, n_outputs=1, *, shared=False, linear=False):
    ranks = rng.integers(256, size=100, dtype=np.uint8)
    trees = [random_tree(rng, size, X, n_levels, ranks) for size in sizes]
    if shared:
        trees = [t._replace(vectors=rng.normal(size=(len(t.leaves), n_outputs))) for t in trees]
    if linear:
        trees = [with_terms(rng, tree, n_outputs if shared else 1) for tree in trees]
    return Forest.from_trees(rng.normal(size=n_outputs), trees, ranks)
