"""Prediction in a service: threads, forks, Ctrl-C and memory."""

import gc
import itertools
import multiprocessing
import pickle
import signal
import sys
import threading
import tracemalloc
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

from gbdt_hist import HistGBClassifier, HistGBRegressor
from gbdt_hist._estimators import batching, fitted, threads
from gbdt_hist._input import slices
from gbdt_hist._model.forest import Forest
from tests.golden import frame, numbers, rows_for
from tests.golden.__main__ import cases
from tests.reference.walk import walk_forest

X = numbers()
MANY = np.tile(X, (200, 1))


@pytest.fixture(scope="module")
def model():
    return HistGBClassifier(n_jobs=3, min_samples_leaf=2).fit(X, np.arange(len(X)) % 3)


@pytest.mark.parametrize("name", cases())
def test_a_row_gets_the_same_bits_in_any_batch(name, monkeypatch):
    model, y, arguments = cases()[name]
    rows = rows_for(name)
    model.set_params(max_iter=5, n_jobs=3).fit(rows, y, **arguments)
    methods = [getattr(model, key) for key in ("predict", "predict_proba") if hasattr(model, key)]
    expected = [method(rows) for method in methods]
    stages = list(model.staged_predict(rows))
    np.testing.assert_array_equal(stages[-1], expected[0], strict=True)
    monkeypatch.setattr(fitted, "SCORES_AT_ONCE", 17)
    monkeypatch.setattr(threads, "_NANOSECONDS_PER_THREAD", 17)
    for constant in "SCORES_AT_ONCE", "_MIN_PART_ROWS", "_STAGED_TREES", "_STAGED_SCORES":
        monkeypatch.setattr(batching, constant, 3)
    np.testing.assert_array_equal(list(model.staged_predict(rows)), stages)
    for method, whole in zip(methods, expected, strict=True):
        for size in 1, 2, 10, 52, len(rows):
            np.testing.assert_array_equal(method(rows[-size:]), whole[-size:], strict=True)


def test_a_row_as_a_mapping():
    rows = frame()
    model = HistGBRegressor(max_iter=10).fit(rows, np.arange(len(rows)) % 6 + X[:, 0])
    one_by_one = [model.predict([row])[0] for row in rows.to_dict("records")]
    np.testing.assert_array_equal(one_by_one, model.predict(rows))


@pytest.mark.parametrize("make", [pd.Series, lambda row: namedtuple("Row", row)(**row)])
def test_series_and_named_tuples_are_matched_by_key(make):
    rows, y = frame().set_axis(list("abcde"), axis=1), np.arange(len(X)) % 6 + X[:, 0]
    model = HistGBRegressor(max_iter=10).fit(rows, y)
    records = rows.to_dict("records")
    given = [make(dict([*row.items()][:: (-1) ** (i + 1)])) for i, row in enumerate(records)]
    np.testing.assert_array_equal(model.predict(given), model.predict(rows))
    np.testing.assert_array_equal(model.predict(given[:1]), model.predict(rows[:1]))
    with pytest.raises(ValueError, match="Row 0 of X is not a mapping"):
        model.predict([list(given[0]), given[1]])
    with pytest.raises(ValueError, match="unseen at fit time:\n- other"):
        model.predict([make(records[0] | {"other": 1})])


def test_series_without_names_are_read_in_order(model):
    np.testing.assert_array_equal(model.predict(list(map(pd.Series, X))), model.predict(X))
    with pytest.raises(ValueError, match="duplicates"):
        model.predict([pd.Series(X[0], list("abca"))])


def test_offsets_follow_their_rows_through_the_parts(model):
    offset = np.random.default_rng(0).normal(size=(len(MANY) * 2, 3))
    scores = model.decision_function(np.tile(MANY, (2, 1)), offset=offset)
    last = model.decision_function(X, offset=offset[-len(X) :])
    np.testing.assert_array_equal(scores[-len(X) :], last)
    with pytest.raises(ValueError, match="offset has 2 columns"):
        model.predict(X, offset=offset[: len(X), :2])


def test_apply_gives_the_leaves_that_make_up_the_score(model):
    leaves, scores = walk_forest(model._model.forest, X[:20])
    np.testing.assert_array_equal(model.apply(X[:20]), leaves)
    np.testing.assert_array_equal(model.decision_function(X[:20]), scores)
    with pytest.raises(NotFittedError):
        HistGBRegressor().apply(X)


def test_sparse_frames_may_differ_in_which_columns_are_sparse():
    rows = pd.DataFrame(X)
    model = HistGBRegressor(max_iter=10).fit(rows, np.nan_to_num(X, posinf=0).sum(axis=1))
    for columns in [0, 1], [2, 3], [0, 1, 2, 3]:
        given = rows.astype(dict.fromkeys(columns, pd.SparseDtype(float, 0)))
        np.testing.assert_array_equal(model.predict(given), model.predict(rows))


def test_many_threads_share_a_model_from_its_first_use(model):
    fresh, expected = pickle.loads(pickle.dumps(model)), model.predict_proba(MANY[:5000])
    sizes = [5000, 1, 100, 7] * 8
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda size: fresh.predict_proba(MANY[:size]), sizes))
    for result in results:
        np.testing.assert_array_equal(result, expected[: len(result)])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_a_forked_child_predicts_on_threads(model):
    expected = model.predict_proba(MANY)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(model.predict_proba(MANY), expected),
        daemon=True,
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_only_a_large_batch_starts_threads(model, monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda self: (started.append(self), start(self)))
    model.predict(X)
    assert not started
    model.predict(MANY)
    assert len(started) == 2


def test_ctrl_c_ends_a_long_prediction_and_its_threads(model, monkeypatch):
    endless, before = np.broadcast_to(X[0], (10**8, 4)), threading.active_count()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    alarm = threading.Timer(0.01, signal.raise_signal, [signal.SIGINT])
    raw_scores, parts = Forest.raw_scores, itertools.count()

    def set_alarm_in_first_part(*arguments):
        # Timed from the call, it could on a busy machine come while threads are still starting.
        if next(parts) == 0:
            alarm.start()
        return raw_scores(*arguments)

    monkeypatch.setattr(Forest, "raw_scores", set_alarm_in_first_part)
    # Python drops an exception that is raised in a callback of the collector, as hypothesis adds.
    gc.disable()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.predict(endless)
    finally:
        alarm.join()
        signal.signal(signal.SIGINT, handler)
        gc.enable()
    assert threading.active_count() == before
    np.testing.assert_array_equal(model.predict(MANY)[: len(X)], model.predict(X))


@pytest.mark.parametrize("container", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_memory_does_not_grow_beyond_the_result(method, container):
    model = HistGBClassifier(max_iter=2, n_jobs=1).fit(X, np.arange(len(X)) % 5)
    rows = container(np.tile(MANY, (20, 1)))
    tracemalloc.start()
    result = getattr(model, method)(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - result.nbytes < 3_000_000


def as_csc(rows):
    return sparse.csc_array(rows.to_numpy(float))


METHODS = {
    "predict": lambda model, rows, offset: model.predict(rows, offset=offset),
    "apply": lambda model, rows, _: model.apply(rows),
    "shap": lambda model, rows, _: model.shap_values(rows),
    "pairs": lambda model, rows, _: model.shap_interaction_values(rows),
    "staged": lambda model, rows, offset: next(model.staged_predict(rows, offset=offset)),
}


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, pa.table, as_csc])
@pytest.mark.parametrize("method", METHODS)
def test_long_input_is_converted_in_slices(container, method, monkeypatch):
    rows = frame().astype({"shop": int})
    rows = rows.select_dtypes("number") if container is as_csc else rows
    model = HistGBRegressor(max_iter=2, max_leaf_nodes=4, n_jobs=1)
    model.fit(container(rows), np.arange(len(rows)) % 6 + X[:, 0])
    long = container(rows.iloc[np.arange(100_000) % len(rows)].reset_index(drop=True))
    offset = np.arange(100_000.0)
    expected = METHODS[method](model, long, offset)
    monkeypatch.setattr(slices, "SLICE_ROWS", 3001)
    monkeypatch.setattr(slices, "_MAX_CSC_SLICES", 100)
    tracemalloc.start()
    result = METHODS[method](model, long, offset)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(result, expected)
    # Stages keep the running scores and the other round beside the result.
    assert peak - result.nbytes * (3 if method == "staged" else 1) < 500_000


def test_a_long_sparse_matrix_is_checked_before_it_is_sliced(model, monkeypatch):
    monkeypatch.setattr(slices, "SLICE_ROWS", 50)
    rows = sparse.csc_array(X)
    rows.indices[3] = 2**30
    with pytest.raises(ValueError, match="not a valid sparse matrix"):
        model.predict(rows)


FEW_ROWS = {
    "float32": np.float32,
    "Fortran order": np.asfortranarray,
    "reversed strides": lambda rows: rows[::-1, ::-1].copy()[::-1, ::-1],
    "other byte order": lambda rows: rows.astype(rows.dtype.newbyteorder()),
    "unaligned": lambda rows: np.ndarray(rows.shape, float, b"." + rows.tobytes(), 1),
    "lists": lambda rows: rows.tolist(),
    "sparse": sparse.csr_matrix,
}


@pytest.mark.parametrize("form", FEW_ROWS)
def test_a_few_rows_in_any_form_get_the_bits_of_a_batch(model, form):
    rows = X.astype(np.float32).astype(float)
    expected = model.decision_function(rows)
    for size in 1, 2, 3:
        given = FEW_ROWS[form](rows[:size])
        np.testing.assert_array_equal(model.decision_function(given), expected[:size])
    with pytest.raises(ValueError, match="X has 3 features"):
        model.predict(FEW_ROWS[form](rows[:1, :3]))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.uint8])
@pytest.mark.parametrize("scale", [1, 0.5])
def test_a_few_rows_of_levels_in_an_array(dtype, scale):
    rng = np.random.default_rng(0)
    seen, given = rng.integers(1, 7, (300, 3)) * scale, rng.integers(16, size=(60, 3)) / 2
    model = HistGBRegressor(max_iter=5, categorical_features=[2, 0]).fit(seen, np.sin(seen).sum(1))
    if np.dtype(dtype).kind == "f":
        given[::7] = np.nan, np.inf, -np.inf
    given = given.astype(dtype)
    for size in 1, 5:
        few = [model.predict(rows) for rows in np.split(given, len(given) // size)]
        np.testing.assert_array_equal(np.concatenate(few), model.predict(given))


@pytest.mark.parametrize("form", ["array", "list", "sparse", "mapping", "frame"])
def test_requests_pile_up_neither_memory_nor_threads(form):
    rows = frame() if form in ("mapping", "frame") else X
    model = HistGBClassifier(max_iter=5, n_jobs=3).fit(rows, np.arange(len(X)) % 2)
    row = {
        "list": X[:1].tolist(),
        "sparse": sparse.csr_array(X[:1]),
        "mapping": frame()[:1].to_dict("records"),
    }.get(form, rows[:1])
    watched = [row.data, row.indices, row.indptr] if form == "sparse" else [row]

    def footprint():
        for _ in range(1000):
            model.predict_proba(row)
        gc.collect()
        counts = threading.active_count(), *map(sys.getrefcount, watched)
        return tracemalloc.get_traced_memory()[0], counts

    tracemalloc.start()
    (memory, counts), (later_memory, later_counts) = footprint(), footprint()
    tracemalloc.stop()
    assert later_memory - memory < 8000  # less than a pointer for each request
    assert later_counts == counts
