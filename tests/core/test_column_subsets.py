import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gbdt_hist import HistGBRegressor
from gbdt_hist._core.common.tree import RANKED
from tests.core.engine import assert_same_forest, grow_tree, mixed_problem


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    n_rows=st.sampled_from([300, 300, 21_000]),
    n_dense=st.sampled_from([0, 3, 70]),
    share=st.sampled_from([0.02, 0.3, 0.9]),
    threads=st.sampled_from([1, 3]),
)
def test_a_tree_is_the_best_on_the_columns_that_it_uses(seed, n_rows, n_dense, share, threads):
    X, y = mixed_problem(n_rows, seed)
    rng = np.random.default_rng(seed)
    X = np.hstack([X, rng.integers(0, rng.choice([3, 9, 300], n_dense), (n_rows, n_dense))])
    problem = {"gradient": y, "hessian": rng.uniform(0.5, 1, n_rows), "categorical": [0, 1, 2]}

    tree, values = grow_tree(X, **problem, threads=threads, max_features_per_tree=share)

    used = np.isin(np.arange(X.shape[1]), tree.splits["feature"])
    assert used.sum() <= np.ceil(share * X.shape[1])
    expected_tree, expected = grow_tree(np.where(used, X, 0), **problem)
    assert tree.splits["feature"].tolist() == expected_tree.splits["feature"].tolist()
    np.testing.assert_allclose(values, expected, rtol=1e-9)


def columns_by_tree(model):
    forest = model._model.forest
    return [set(forest.tree(index).splits["feature"]) for index in range(forest.n_trees)]


@pytest.mark.parametrize("max_features", [1.0, 0.5])
def test_each_tree_draws_its_share_anew(max_features):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 12)), rng.normal(size=2000)
    model = HistGBRegressor(max_features_per_tree=0.25, max_features=max_features, random_state=0)
    columns = columns_by_tree(model.fit(X, y))
    assert max(map(len, columns)) == 3
    assert np.mean(list(map(len, columns))) > 2.9
    counts = np.bincount([column for each in columns for column in each])
    assert 12 <= counts.min() <= counts.max() <= 40


@pytest.mark.parametrize(
    "changes",
    [{"max_features_per_tree": 0.4}, {"random_thresholds": True}, {"path_smooth": 30.0}],
    ids=str,
)
def test_later_trees_have_the_same_bits_on_any_threads(changes):
    X, y = mixed_problem(12_000)
    first, second = (
        HistGBRegressor(
            max_iter=12, categorical_features=[0, 1, 2], random_state=0, n_jobs=n_jobs, **changes
        ).fit(X, y)
        for n_jobs in (1, 3)
    )
    assert_same_forest(first, second)
    assert first.score(X, y) > 0.2


def test_an_output_reads_only_its_own_target_statistics():
    rng = np.random.default_rng(0)
    codes = rng.integers(300, size=(4000, 1))
    effects = rng.normal(size=(300, 1)) + 0.3 * rng.normal(size=(300, 3))
    y = effects[codes[:, 0]] + rng.normal(size=(4000, 3))
    model = HistGBRegressor(max_iter=10, categorical_features=[0]).fit(codes, y)
    forest = model._model.forest
    ranked = forest.splits["categorical"] == RANKED
    outputs, rankings = forest.split_trees()[ranked] % 3, forest.splits["first_level"][ranked]
    assert len(set(rankings)) == len(set(zip(outputs, rankings, strict=True))) == 3
