"""Every prediction kernel gives the bits of a traversal in plain Python."""

import numpy as np
import pytest
from scipy import sparse

from gbdt_hist._core.common.threads import Team
from gbdt_hist._core.common.tree import sends_left
from gbdt_hist._input.table import Table
from gbdt_hist._model import batch_layout
from tests.reference.walk import random_forest, walk_forest

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: np.exp(8 * rng.normal(size=n)),
    "both tails": lambda rng, n: rng.standard_cauchy(n) ** 3,
    "shifted": lambda rng, n: 1.7e9 + rng.integers(300, size=n),
    "adjacent": lambda rng, n: 1 + rng.integers(300, size=n) * 2.0**-52,
    "subnormal": lambda rng, n: rng.integers(-50, 50, size=n) * 5e-324,
    "huge": lambda rng, n: rng.uniform(-1, 1, n) * 1.7e308,
    "few": lambda rng, n: rng.integers(3, size=n) * 1.0,
}


def awkward(rng, values):
    special = rng.choice([np.nan, np.inf, -np.inf, 0.0, -0.0], values.shape)
    return np.where(rng.random(values.shape) < 0.1, special, values)


def mixed_rows(rng, n_rows):
    n_levels = np.array([-1] * len(COLUMNS) + [3, 50, 1_000_000], np.int32)
    numbers = [awkward(rng, draw(rng, n_rows)) for draw in COLUMNS.values()]
    codes = [rng.integers(-1, count, n_rows) for count in n_levels[n_levels > 0]]
    return np.column_stack(numbers + codes), n_levels


def as_table(X, n_levels, container=np.asarray):
    codes = {j: X[:, j].astype(np.int32) for j in np.flatnonzero(n_levels >= 0).tolist()}
    return Table(len(X), n_levels, container(X), codes)


def long_indices(X):
    matrix = sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def unsorted(X):
    mirrored = sparse.csr_array(X[:, ::-1])
    arrays = mirrored.data, X.shape[1] - 1 - mirrored.indices, mirrored.indptr
    return sparse.csr_array(arrays, X.shape)


def assert_all_kernels_give(forest, table, leaves, scores):
    for layout in forest._flat, forest._batch:
        for n_threads in 1, 3:
            found, sums = np.empty_like(leaves, np.int32), np.empty_like(scores, order="F")
            sums[:] = forest.base_score
            with Team(n_threads) as team:
                layout.predict(table, found, team)
                layout.predict(table, sums, team)
            np.testing.assert_array_equal(found, leaves)
            assert sums.tobytes() == scores.tobytes()


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_any_container_and_batch_size(n_outputs):
    rng = np.random.default_rng(n_outputs)
    X, n_levels = mixed_rows(rng, 600)
    forest = random_forest(rng, X, n_levels, [30, 0, 255, 1, 7, 100, 30, 254, 0], n_outputs)
    leaves, scores = walk_forest(forest, X)
    for container in np.asarray, np.asfortranarray, sparse.csr_array, long_indices, unsorted:
        for n_rows in 1, 2, 63, 65, 129, 256, 600:
            table = as_table(X[:n_rows], n_levels, container)
            assert_all_kernels_give(forest, table, leaves[:n_rows], scores[:n_rows])
        rows = rng.integers(600, size=300)
        assert_all_kernels_give(forest, table.take(rows), leaves[rows], scores[rows])


@pytest.mark.parametrize(
    ("n_outputs", "shared", "linear", "largest"),
    [(3, True, False, 20), (19, True, False, 300), (3, False, True, 300), (2, True, True, 20)],
)
def test_vector_and_linear_leaves(n_outputs, shared, linear, largest):
    rng = np.random.default_rng(n_outputs)
    X, n_levels = mixed_rows(rng, 300)
    sizes = [largest, 0, *[3] * 37]
    forest = random_forest(rng, X, n_levels, sizes, n_outputs, shared=shared, linear=linear)
    leaves, scores = walk_forest(forest, X)
    assert np.isfinite(scores).all()
    for container in np.asarray, sparse.csr_array:
        for n_rows in 1, 65, 300:
            table = as_table(X[:n_rows], n_levels, container)
            assert_all_kernels_give(forest, table, leaves[:n_rows], scores[:n_rows])
    assert forest.with_tree_per_output().raw_scores(table, Team(1)).tobytes() == scores.tobytes()
    by_round = forest.first_scores(len(X), None)
    for round_ in range(forest.n_rounds):
        forest.rounds(round_, round_ + 1).add_scores(table, by_round, Team(1))
    np.testing.assert_array_equal(by_round, scores)


@pytest.mark.parametrize("n_splits", [5, 40, 250])
@pytest.mark.parametrize("column", COLUMNS)
def test_any_number_and_spread_of_thresholds(column, n_splits):
    rng = np.random.default_rng(n_splits)
    X, n_levels = awkward(rng, COLUMNS[column](rng, (1000, 1))), np.array([-1], np.int32)
    forest = random_forest(rng, X, n_levels, [n_splits] * 4)
    X = np.concatenate([X[:100], np.nextafter(X[:100], np.inf), np.nextafter(X[:100], -np.inf)])
    for container in np.asarray, sparse.csr_array:
        assert_all_kernels_give(forest, as_table(X, n_levels, container), *walk_forest(forest, X))


def test_each_kernel_takes_the_child_that_the_definition_gives():
    rng = np.random.default_rng(0)
    X, n_levels = mixed_rows(rng, 300)
    stumps = random_forest(rng, X, n_levels, [1] * 200)
    assert set(stumps.splits["categorical"]) == {0, 1, 2}
    is_left = [
        sends_left(stumps.tree(t), 0, X[:, j]) for t, j in enumerate(stumps.splits["feature"])
    ]
    leaves, scores = walk_forest(stumps, X)
    np.testing.assert_array_equal(np.transpose(is_left), leaves == 0)
    assert_all_kernels_give(stumps, as_table(X, n_levels), leaves, scores)


def test_float32_is_compared_with_the_full_threshold():
    rng, n_levels = np.random.default_rng(0), np.array([-1, -1], np.int32)
    X = rng.normal(size=(300, 2))
    forest, X = random_forest(rng, X, n_levels, [60] * 5), X.astype(np.float32)
    assert_all_kernels_give(forest, as_table(X, n_levels), *walk_forest(forest, X))


def test_a_forest_without_splits():
    rng = np.random.default_rng(0)
    X, n_levels = mixed_rows(rng, 200)
    forest = random_forest(rng, X, n_levels, [0, 0])
    assert_all_kernels_give(forest, as_table(X, n_levels), *walk_forest(forest, X))


@pytest.mark.parametrize("n_outputs", [1, 2])
def test_trees_of_more_leaves_than_a_byte_holds(n_outputs):
    rng = np.random.default_rng(n_outputs)
    X, n_levels = mixed_rows(rng, 600)
    forest = random_forest(rng, X, n_levels, [256, 0, 3000, 255, 30, 257], n_outputs)
    leaves, scores = walk_forest(forest, X)
    for n_rows in 1, 65, 600:
        table = as_table(X[:n_rows], n_levels)
        assert_all_kernels_give(forest, table, leaves[:n_rows], scores[:n_rows])


def test_a_forest_whose_bitsets_are_too_large_is_traversed(monkeypatch):
    monkeypatch.setattr(batch_layout, "_MAX_WORDS", 50)
    rng = np.random.default_rng(0)
    X, n_levels = mixed_rows(rng, 300)
    forest = random_forest(rng, X, n_levels, [100, 5])
    assert forest._batch is None
    scores = forest.raw_scores(as_table(X, n_levels), Team(1))
    np.testing.assert_array_equal(scores, walk_forest(forest, X)[1])


def test_adding_round_by_round_gives_the_same_bits():
    rng = np.random.default_rng(0)
    X, n_levels = mixed_rows(rng, 9000)
    forest, table = random_forest(rng, X, n_levels, [20] * 10, 2), as_table(X, n_levels)
    offset = rng.normal(size=(len(X), 1))
    scores = forest.base_score + offset
    for round_ in range(forest.n_rounds):
        forest.rounds(round_, round_ + 1).add_scores(table, scores, Team(1))
    np.testing.assert_array_equal(scores, forest.raw_scores(table, Team(1), offset))
