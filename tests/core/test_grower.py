from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core.engine import grow_tree, mixed_problem
from tests.reference import grower as reference

UNGUARDED = {"cat_smooth": 0, "cat_l2": 0, "max_cat_threshold": 10**6, "max_cat_to_onehot": 0}


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    n_rows=st.integers(2, 250),
    max_leaves=st.sampled_from([2, 7, 31, 100]),
    max_depth=st.sampled_from([None, 1, 3]),
    min_samples_leaf=st.sampled_from([1, 3, 20]),
    l2=st.sampled_from([0.0, 2.5]),
    threads=st.sampled_from([1, 3]),
)
def test_trees_equal_the_reference(seed, n_rows, threads, **limits):
    rng = np.random.default_rng(seed)
    X = rng.integers(-8, 9, size=(n_rows, 11)) * 0.37
    X[:, 7:] *= rng.random((n_rows, 4)) < 0.1
    X[:, ::3][rng.random((n_rows, 4)) < 0.15] = np.nan
    X[:, 1] = np.where(X[:, 1] > 2, np.inf, np.where(X[:, 1] < -2, -np.inf, X[:, 1]))
    gradient = rng.normal(size=n_rows) + np.isnan(X[:, 0]) + 2 * (X[:, 8] != 0)
    hessian = rng.uniform(0.1, 2, n_rows)

    tree, steps = grow_tree(X, gradient, hessian, threads=threads, **limits)
    splits, expected_steps = reference.grow(X, gradient, hessian, **limits)

    assert tree.splits["feature"].tolist() == [feature for feature, _, _ in splits]
    assert tree.splits["count"].tolist() == [count for _, _, count in splits]
    np.testing.assert_allclose(tree.splits["gain"], [gain for _, gain, _ in splits], rtol=1e-6)
    np.testing.assert_allclose(steps, expected_steps, rtol=1e-9, atol=1e-12)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), n_levels=st.integers(2, 8), with_missing=st.booleans())
def test_unguarded_fisher_split_is_the_best_subset(seed, n_levels, with_missing):
    rng = np.random.default_rng(seed)
    codes = rng.integers(n_levels, size=120)
    values = np.where(with_missing & (codes == 0), np.nan, codes * 1000.0 - 2000)
    gradient = rng.normal(size=n_levels)[codes] + rng.normal(size=120)
    hessian = rng.uniform(0.1, 2, 120)

    tree, _ = grow_tree(
        values[:, None], gradient, hessian, [0], max_leaves=2, min_samples_leaf=1, **UNGUARDED
    )

    subsets = (np.array(flags)[codes] for flags in product([False, True], repeat=n_levels))
    best = max(
        reference.gain_of(gradient, hessian, left, 0) for left in subsets if 0 < left.sum() < 120
    )
    assert tree.splits["gain"][0] == pytest.approx(best, rel=1e-7)


@pytest.mark.parametrize("n_levels", [300, 70_000])
def test_any_number_of_levels(n_levels):
    codes = np.arange(2 * n_levels) % n_levels
    gradient = np.where(codes % 3 == 0, -1.0, 1.0)
    _, steps = grow_tree(codes[:, None], gradient, np.ones(len(codes)), [0], **UNGUARDED)
    np.testing.assert_allclose(steps, -gradient)


def test_guards_of_the_fisher_split():
    codes = np.repeat(np.arange(40), [30] * 39 + [5])
    gradient, hessian = np.where(codes == 39, 50.0, codes / 10), np.ones(len(codes))
    tree, _ = grow_tree(codes[:, None], gradient, hessian, [0], max_leaves=2, max_cat_threshold=4)
    assert tree.levels.tolist() == [0, 1, 2, 3], (
        "the rare level is not ranked, and the run is short"
    )
    tree, _ = grow_tree(codes[:, None], gradient, hessian, [0], max_leaves=2, max_cat_to_onehot=40)
    assert tree.levels.tolist() == [0]


@pytest.mark.parametrize("max_leaves", [31, 150])
@pytest.mark.parametrize("n_rows", [3000, 40_000])
def test_a_full_histogram_pool_changes_nothing(n_rows, max_leaves):
    X, y = mixed_problem(n_rows)
    trees = [
        grow_tree(X, y, np.ones(n_rows), [0, 1, 2], max_leaves=max_leaves, histogram_bytes=size)[0]
        for size in (0, 2**29)
    ]
    assert len(trees[0].splits) >= 30
    assert trees[0].splits.tobytes() == trees[1].splits.tobytes()


def test_tags_and_lists_make_the_same_splits():
    X, y = mixed_problem(20_000)
    small, large = (
        grow_tree(X, y, np.ones(len(y)), [0, 1, 2], threads=2, max_leaves=leaves)[0].splits[:63]
        for leaves in (64, 65)
    )
    for name in ("feature", "threshold", "gain", "count"):
        np.testing.assert_array_equal(small[name], large[name])


@pytest.mark.parametrize("n_rows", [2000, 20_000, 70_000])
def test_leaf_sizes_count_rows_however_small_their_hessians(n_rows):
    X, y = mixed_problem(n_rows)
    hessian = np.random.default_rng(0).lognormal(sigma=2, size=n_rows)
    tree, steps = grow_tree(X, y, hessian, [0, 1, 2], max_leaves=300, min_samples_leaf=57)
    assert tree.leaves["count"].min() == 57
    assert sorted(np.unique(steps, return_counts=True)[1]) == sorted(tree.leaves["count"])


@pytest.mark.parametrize(("cut", "goes_left"), [(30, False), (70, True)])
def test_missing_values_unseen_in_training_follow_the_larger_child(cut, goes_left):
    x = np.arange(100.0)
    tree, _ = grow_tree(x[:, None], 1.0 * (x < cut), np.ones(100))
    assert tree.splits[["threshold", "missing_left"]].tolist() == [(cut - 0.5, goes_left)]


def test_a_pure_leaf_is_not_split():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(20_000, 3)).round(1), rng.uniform(0.5, 2, 20_000)
    tree, _ = grow_tree(X, np.where(X[:, 0] > 0, 0.3, -0.7) * weights, weights)
    assert len(tree.splits) == 1


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize(
    ("n_rows", "n_features", "max_leaves"), [(600, 130, 31), (3000, 130, 31), (30_000, 12, 400)]
)
def test_small_leaves_without_histograms_get_the_same_splits(
    n_rows, n_features, max_leaves, threads
):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    X[:, 0] = rng.integers(300, size=n_rows)
    X[rng.random(n_rows) < 0.1, 1] = np.nan
    gradient = np.sin(np.nan_to_num(X[:, :5])).sum(axis=1) + rng.normal(size=n_rows)
    hessian = rng.uniform(0.5, 1, n_rows)
    # A bundle, even one that is never split on, makes every leaf keep its histogram.
    bundle = np.eye(2)[np.arange(n_rows) % 2] * (np.arange(n_rows) < 60)[:, None]
    groups = [range(n_features)]
    swept, kept = (
        grow_tree(
            np.hstack(parts), gradient, hessian, [0], threads, max_leaves=max_leaves, **limits
        )[0]
        for parts, limits in [([X], {}), ([X, bundle], {"interaction_groups": groups})]
    )
    assert len(swept.splits) >= 20
    assert swept.splits.tobytes() == kept.splits.tobytes()


@pytest.mark.parametrize("max_leaves", [31, 64, 255])
@pytest.mark.parametrize("histogram_bytes", [2**29, 2**21])
def test_splitting_several_leaves_a_step_keeps_the_tree(max_leaves, histogram_bytes):
    X, y = mixed_problem(9000)
    limits = {"max_leaves": max_leaves, "histogram_bytes": histogram_bytes, "max_features": 0.7}
    # One thread splits one leaf a step. More threads split more, and drop some of the splits.
    (tree, values), (other, other_values) = (
        grow_tree(X, y, np.ones(len(y)), [0, 1, 2], threads, **limits) for threads in (1, 8)
    )
    assert len(tree.leaves) == max_leaves
    assert tree.splits.tobytes() == other.splits.tobytes()
    assert tree.levels.tobytes() == other.levels.tobytes()
    np.testing.assert_array_equal(values, other_values)
