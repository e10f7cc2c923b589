import numpy as np
import pytest
from numpy.testing import assert_allclose

from gbdt_hist._core.common.threads import Team
from gbdt_hist._core.common.tree import LEAF, SPLIT, Tree
from gbdt_hist._input.table import Table
from gbdt_hist._model.explain import blank_values, expected_scores
from gbdt_hist._model.forest import Forest
from tests.reference.shapley import brute_force


def tree_of(divided, counts, values, **fields):
    """The tree whose split `k` divides the leaf `divided[k]`."""
    splits, leaves = np.zeros(len(divided), SPLIT), np.zeros(len(divided) + 1, LEAF)
    leaves["count"], leaves["value"] = counts, values
    levels = np.array(fields.pop("levels", []), np.int32)
    for name, column in fields.items():
        splits[name] = column
    above = {}
    for k, leaf in enumerate(divided):
        if leaf in above:
            splits[above[leaf][0]][above[leaf][1]] = k
        splits["left"][k], splits["right"][k] = ~leaf, ~(k + 1)
        above[leaf], above[k + 1] = ("left", k), ("right", k)
    totals = leaves["count"].copy()
    for k in reversed(range(len(divided))):
        totals[divided[k]] += totals[k + 1]
        splits["count"][k] = totals[divided[k]]
    return Tree(splits, leaves, levels)


def random_tree(rng, n_splits, n_features):
    """Feature 0 has four levels. Leaves may be empty, and paths may contradict themselves."""
    features = rng.integers(n_features, size=n_splits)
    sets = [np.flatnonzero(rng.random(4) < 0.5 * (feature == 0)) for feature in features]
    sizes = np.array([len(levels) for levels in sets], int)
    return tree_of(
        [int(rng.integers(k + 1)) for k in range(n_splits)],
        rng.choice([0, 1, 5, 40, 10**9], n_splits + 1),
        rng.normal(size=n_splits + 1),
        feature=features,
        threshold=rng.choice([-1, 0, 0.5, np.inf], n_splits),
        missing_left=rng.integers(2, size=n_splits),
        categorical=features == 0,
        first_level=np.cumsum(sizes) - sizes,
        n_levels=sizes,
        levels=np.concatenate([[], *sets]),
    )


def explain(forest, X, pairs=False, n_levels=-1):
    levels = np.array([n_levels] + [-1] * (X.shape[1] - 1), np.int32)
    columns = {0: X[:, 0].astype(np.int32)} if n_levels > 0 else {}
    with Team(1) as team:
        values = blank_values(forest, len(X), len(levels), pairs=pairs)
        forest.explainer.explain(Table(len(X), levels, X, columns), values, pairs, team)
    return values if pairs else values[:, :, 0]


@pytest.mark.parametrize("seed", range(25))
def test_random_forests_match_the_definition(seed):
    rng = np.random.default_rng(seed)
    n_features, n_outputs = rng.integers(1, 6), rng.integers(1, 3)
    trees = [random_tree(rng, rng.choice([0, 1, 6, 20]), n_features) for _ in range(2 * n_outputs)]
    for tree in trees[::2]:
        tree.leaves["cover"] = rng.choice([0, 0.5, 3, 1e6], len(tree.leaves))
    forest = Forest.from_trees(rng.normal(size=n_outputs), trees)
    X = rng.choice([-np.inf, -1, 0, 0.3, 2, np.inf, np.nan], (4, n_features))
    X[:, 0] = rng.integers(-1, 4, len(X))
    values, pairs = explain(forest, X, n_levels=4), explain(forest, X, True, n_levels=4)
    for row, *ours in zip(X, values, pairs, strict=True):
        theirs = brute_force(forest, row)
        for one, other in zip([expected_scores(forest), *ours], theirs, strict=True):
            assert_allclose(one, other, rtol=0, atol=1e-12)


@pytest.mark.parametrize("depth", [15, 16, 17, 33, 400])
def test_a_long_conjunction_is_shared_equally(depth):
    # Each split halves the rows, and one leaf at the very bottom has a value.
    splits = tree_of(range(depth), 1, 0, feature=range(depth)).splits
    leaves = np.zeros(depth + 1, LEAF)
    splits["count"], leaves["count"], leaves["value"][-1] = 1, 1, 1
    forest = Forest.from_trees(np.zeros(1), [Tree(splits, leaves, np.empty(0, np.int32))])
    X = np.ones((1, depth))
    assert_allclose(explain(forest, X), (1 - 0.5**depth) / depth, rtol=1e-10)
    pairs = explain(forest, X, pairs=True)[0, ..., 0]
    expected = (1 - 0.5 ** (depth - 1)) / (4 * (depth - 1))
    assert_allclose(pairs[~np.eye(depth, dtype=bool)], expected, rtol=1e-10)


@pytest.mark.parametrize("n_features", [3, 150])
def test_values_add_up_in_very_deep_trees(n_features):
    rng, depth = np.random.default_rng(0), 2000
    values, features = rng.normal(size=depth + 1), rng.integers(n_features, size=depth)
    thresholds = np.arange(depth)
    counts = rng.integers(1, 1000, depth + 1)
    tree = tree_of(range(depth), counts, values, feature=features, threshold=thresholds)
    forest = Forest.from_trees(np.zeros(1), [tree])
    X = rng.uniform(0.8 * depth, 1.1 * depth, (5, n_features))
    leaves = [np.append(row[features] <= thresholds, True).argmax() for row in X]
    totals = explain(forest, X).sum(axis=(1, 2)) + expected_scores(forest)
    assert_allclose(totals, values[leaves], rtol=0, atol=1e-10)
