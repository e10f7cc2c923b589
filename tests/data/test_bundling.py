"""Sparse input and EFB change how features are stored, and at rate 0 nothing else."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from gbdt_hist import HistGBClassifier, HistGBRegressor
from gbdt_hist._binning import edges
from gbdt_hist._binning.binning import bin_table
from gbdt_hist._binning.bundling import bundle
from gbdt_hist._core.common.threads import Team
from gbdt_hist._core.data.dataset import Storage
from gbdt_hist._input.schema_inference import learn_schema
from tests.containers import SPARSE
from tests.core.engine import assert_same_forest, default_settings, mixed_problem


def fit(X, y, weights=None, **parameters):
    parameters = {"max_iter": 8, "early_stopping": False, "random_state": 0} | parameters
    return HistGBRegressor(**parameters).fit(X, y, weights)


def one_hot(n_rows, sizes, seed=0):
    rng = np.random.default_rng(seed)
    X = np.hstack([np.eye(size)[rng.integers(size, size=n_rows)] for size in sizes])
    return X, X @ rng.normal(size=X.shape[1]) + rng.normal(size=n_rows)


def test_the_mixed_problem_uses_every_storage():
    schema, table = learn_schema(mixed_problem(5000)[0], [0, 1, 2])
    bins = default_settings(schema, table).bins
    with Team(1) as team:
        features = bin_table(table, None, bins, team).layout.features
    kinds = set(zip(features["storage"].tolist(), (features["zero_bin"] > 0).tolist(), strict=True))
    alone = {(Storage.BYTES, False), (Storage.WIDE, False)}
    assert kinds == alone | {(storage, True) for storage in Storage}


@pytest.mark.parametrize("n_rows", [300, 12_000, 40_000])
@pytest.mark.parametrize(
    "parameters",
    [{}, {"max_leaf_nodes": 90, "goss_a": 0.3, "max_features": 0.5}, {"max_bins": 3}],
    ids=["default", "sampled", "coarse"],
)
def test_storage_changes_no_bit(n_rows, parameters, monkeypatch):
    monkeypatch.setattr(edges, "SAMPLE_ROWS", 2000 if n_rows == 12_000 else 10**6)
    X, y = mixed_problem(n_rows)
    weights = np.random.default_rng(0).integers(0, 4, n_rows) if parameters else None
    parameters = parameters | {"categorical_features": [0, 1, 2]}
    plain = fit(X, y, weights, efb_conflict_rate=None, **parameters)
    for stored, rate in ((X, 0.0), (sparse.csr_array(X), 0.0), (sparse.csr_array(X), None)):
        assert_same_forest(plain, fit(stored, y, weights, efb_conflict_rate=rate, **parameters))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    shape=st.tuples(st.integers(1, 600), st.integers(1, 70)),
    density=st.sampled_from([0, 0.003, 0.02, 0.15, 0.6, 1]),
    min_samples_leaf=st.sampled_from([1, 4]),
)
def test_random_sparse_data_gives_the_dense_model(seed, shape, density, min_samples_leaf):
    rng = np.random.default_rng(seed)
    values = rng.choice([-np.inf, -2, -0.5, 1, 3, np.nan, *rng.normal(size=6)], shape)
    X, y = np.where(rng.random(shape) < density, values, 0), rng.normal(size=shape[0])
    plain = fit(X, y, efb_conflict_rate=None, min_samples_leaf=min_samples_leaf)
    for stored in (X, sparse.csc_array(X)):
        assert_same_forest(plain, fit(stored, y, min_samples_leaf=min_samples_leaf))


@pytest.mark.parametrize("container", SPARSE)
def test_every_sparse_format(container):
    X, y = one_hot(400, [4, 9])
    stored = SPARSE[container](X)
    model = fit(stored, y)
    assert_same_forest(model, fit(X, y))
    np.testing.assert_array_equal(model.predict(stored), model.predict(X))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_each_one_hot_variable_becomes_one_bundle(store):
    X, y = one_hot(20_000, [2, 3, 30, 300])
    assert fit(store(X), y).n_bundles_ == 4
    assert fit(store(X), y, efb_conflict_rate=None).n_bundles_ == 335
    shuffled = X[:, 5:][:, np.random.default_rng(0).permutation(330)]
    assert fit(store(shuffled), y).n_bundles_ == 2


def test_one_conflict_in_any_row_keeps_features_apart():
    X, y = one_hot(2 * edges.SAMPLE_ROWS, [6])
    X[-1] = 1
    assert fit(X, y).n_bundles_ == 6


def test_higher_rates_give_fewer_bundles_within_their_budget():
    X = sparse.random_array((5000, 150), density=0.03, random_state=0, format="csr")
    _, table = learn_schema(X)
    counts = []
    for rate in (0.0, 0.003, 0.02, 0.1):
        with Team(1) as team:
            numbers = bundle(table, np.arange(150, dtype=np.int32), rate, team).number
        per_row = (X != 0) @ np.eye(numbers.max() + 1)[numbers]
        assert (per_row - 1).clip(0).sum(axis=0).max() <= rate * 5000
        counts.append(fit(X, X.sum(axis=1), efb_conflict_rate=rate).n_bundles_)
        assert counts[-1] == numbers.max() + 1
    assert (np.diff(counts) < 0).all()


def test_the_last_column_wins_a_collision():
    X = np.repeat([[1, 0], [0, 1], [1, 1], [0, 0]], [100, 100, 10, 800], axis=0)
    model = fit(X, X[:, 0], efb_conflict_rate=0.05, max_iter=1, max_leaf_nodes=2)
    assert model.n_bundles_ == 1
    assert model._model.forest.leaves["count"].tolist() == [910, 100]


def test_a_wide_sparse_table_is_never_densified():
    rng = np.random.default_rng(0)
    columns = rng.zipf(1.2, 200_000) % 10**6
    X = sparse.coo_array((np.ones(200_000), (np.arange(200_000) // 10, columns)), (20_000, 10**6))
    y = X.tocsc()[:, [5]].toarray().ravel() > 0
    tracemalloc.start()
    model = HistGBClassifier(max_iter=10).fit(X, y)
    accuracy, peak = model.score(X, y), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (accuracy, model.feature_importances_.argmax()) == (1, 5)
    assert peak < 200e6


def test_storage_changes_no_bit_where_it_changes_how_cells_are_summed():
    rng = np.random.default_rng(0)
    X = np.eye(90)[rng.integers(90, size=40_000)] * rng.uniform(0.1, 1, (40_000, 1))
    y, weights = X @ rng.normal(size=90) + rng.normal(size=40_000), rng.uniform(1, 2, 40_000)
    assert_same_forest(fit(X, y, weights), fit(X, y, weights, efb_conflict_rate=None))


def test_sparse_arrays_at_odd_addresses_are_copied():
    X = sparse.csr_array(one_hot(100, [5])[0])
    X.indices = np.frombuffer(b"\0" + X.indices.tobytes(), X.indices.dtype, offset=1)
    assert not X.indices.flags.aligned
    assert learn_schema(X)[1].matrix.indices.flags.aligned


@pytest.mark.parametrize("threads", [2, 5])
def test_sparse_features_in_several_blocks_give_the_same_model(threads):
    rng = np.random.default_rng(0)
    X = sparse.random_array((4000, 900), density=0.03, format="csr", random_state=rng)
    y = X @ rng.normal(size=900)
    with Team(threads) as team:
        schema, table = learn_schema(X, None)
        layout = bin_table(table, None, default_settings(schema, table).bins, team).layout
    assert len(layout.blocks_of(Storage.SPARSE)) == threads
    assert_same_forest(*(HistGBRegressor(max_iter=5, n_jobs=n).fit(X, y) for n in (1, threads)))
