"""However the rows are cut up, the model is that of one machine, to the bit."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.metrics import make_scorer, mean_absolute_error

from gbdt_hist import HistGBClassifier, HistGBRanker, HistGBRegressor
from gbdt_hist._binning import edges
from gbdt_hist._cluster.containers import concatenate
from gbdt_hist._cluster.worker import take_part
from gbdt_hist._estimators.arguments import Given
from gbdt_hist._training.parallel_mode import ParallelMode
from tests.cluster.threads import assert_same_model, fit_on_threads, results_on_threads
from tests.core.engine import mixed_problem
from tests.problems import TASKS, problem, signal

SMALL = {"max_iter": 4, "max_leaf_nodes": 8, "random_state": 0}


def check(model, X, y, mode="data", cuts=None, **arguments):
    together = fit_on_threads(model, X, y, mode, **(cuts or {}), **arguments)
    alone = copy.copy(model).fit(X, y, **arguments)
    assert_same_model(together, alone)
    assert len(alone._model.forest.splits) > 0
    return together, alone


def weights_with_zeros(n_rows):
    weights = np.random.default_rng(0).exponential(size=n_rows)
    weights[::7] = 0
    weights[round(0.35 * n_rows) : round(0.36 * n_rows)] = 0  # All rows of worker 3.
    return weights


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("task", TASKS)
def test_every_task_with_early_stopping(task, weighted):
    case = problem(task, 2000)
    weights = weights_with_zeros(2000) if weighted else None
    model = case.model(**SMALL, early_stopping=True)
    check(model, case.X, case.y, sample_weight=weights, **case.extra)


@pytest.mark.parametrize("task", ["squared_error", "quantile", "tweedie", "binary", "classes"])
def test_offsets_and_validation_data(task):
    case, held = problem(task), problem(task, 300, seed=1)
    arguments = {
        "offset": case.X[:, 4] / 4,
        "X_val": held.X,
        "y_val": held.y,
        "sample_weight_val": weights_with_zeros(300),
        "offset_val": held.X[:, 4] / 4,
    }
    check(case.model(**SMALL), case.X, case.y, **arguments)


@pytest.mark.parametrize("mode", ["data", "feature"])
@pytest.mark.parametrize("n_rows", [3000, 20_000])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_every_kind_of_storage(store, n_rows, mode, monkeypatch):
    monkeypatch.setattr(edges, "SAMPLE_ROWS", 4000)
    X, y = mixed_problem(n_rows)
    X = np.column_stack([X, np.ones(n_rows), np.full(n_rows, np.nan), np.arange(n_rows) < 30])
    model = HistGBClassifier(max_iter=4, categorical_features=[0, 1, 2], random_state=0)
    weights = weights_with_zeros(n_rows) if mode == "data" and store is np.asarray else None
    check(model, store(X), y > 0, mode, sample_weight=weights)


@pytest.mark.parametrize(
    "options",
    [
        {"subsample": 0.5},
        {"subsample": 0.5, "subsample_method": "mvs"},
        {"goss_a": 0.1, "max_leaf_nodes": 100},
        {"max_features": 0.5, "interaction_cst": "pairwise"},
        {"monotonic_cst": [1, 0, -1, 0, 0], "loss": "absolute_error", "l1_regularization": 1},
        {"scoring": "r2"},
        {"scoring": make_scorer(mean_absolute_error, greater_is_better=False)},
        {"validation_fraction": None},
        {"validation_fraction": 3, "n_iter_no_change": 1, "max_iter": 50},
    ],
    ids=str,
)
def test_options(options):
    check(HistGBRegressor(**SMALL | options), *signal(12_000))


def test_more_rows_than_a_low_precision_cell_holds():
    X, y = signal(300_000)
    together, _ = check(HistGBClassifier(**SMALL), X.astype(np.float32), y > 0)
    sent = sum(link.n_bytes for link in together.links)
    assert sent < 2 * X.nbytes


@pytest.mark.parametrize("task", ["squared_error", "quantile", "classes", "ranking"])
def test_automatic_rounds(task):
    case = problem(task, 600)
    X = np.column_stack([(case.X[:, 0] * 15).round(), case.X[:, 1:]])
    model = case.model(
        max_iter="auto", learning_rate=0.5, max_leaf_nodes=3, categorical_features=[0]
    )
    check(model, X, case.y, sample_weight=weights_with_zeros(600), **case.extra)


def test_warm_start():
    X, y = signal(1000)
    first, _ = check(HistGBRegressor(**SMALL, warm_start=True, subsample=0.7), X, y)
    check(first.set_params(max_iter=7), X, y)


@pytest.mark.parametrize("mode", ["data", "feature"])
def test_classes_and_levels_that_one_worker_sees(mode):
    X, y = signal(1000)
    row = np.arange(1000)
    frame = pd.DataFrame(
        {
            "x": X[:, 0],
            "town": np.where(row < 100, "Oslo", np.where(y > 0, "Bergen", "Bodø")),
            "late": pd.Series(np.where(y > 0.5, "up", "down"), dtype=object).where(row > 900, None),
            "code": pd.Categorical(row // 300 * 2**40),
        }
    )
    labels = np.where((row > 40) & (row < 90), "rare", np.where(y > 0, "high", "low"))
    labels[350] = "once"
    model = HistGBClassifier(**SMALL, class_weight="balanced", early_stopping=True)
    together, _ = check(model, frame, labels, mode)
    assert together.classes_.tolist() == ["high", "low", "once", "rare"]


@pytest.mark.parametrize("mode", ["data", "feature"])
@pytest.mark.parametrize("task", ["squared_error", "absolute_error", "classes", "ranking"])
def test_target_statistics(task, mode):
    case = problem(task, 4000)
    levels = np.column_stack([(case.X[:, 0] * 40).round(), np.arange(4000) // 80])
    X = np.column_stack([levels, case.X[:, 1:]])
    model = case.model(**SMALL, categorical_features=[0, 1], early_stopping=True, warm_start=True)
    arguments = {"sample_weight": weights_with_zeros(4000), **case.extra}
    together, _ = check(model, X, case.y, mode, **arguments)
    assert len(together._model.forest.ranks) > 0
    check(together.set_params(max_iter=6), X, case.y, mode, **arguments)


@pytest.mark.parametrize("container", [pl.DataFrame, pa.table, pd.DataFrame.to_numpy])
def test_containers(container):
    X, y = signal(1000)
    frame = pd.DataFrame({"x": X[:, 0], "sign": np.where(X[:, 1] > 0, "plus", "minus")})
    check(HistGBRegressor(**SMALL), container(frame), y.tolist())


def test_partitions_with_their_own_categories():
    parts = [pd.DataFrame({"code": pd.Categorical(codes)}) for codes in ([7, 9], [8, 7])]
    joined = concatenate(parts)["code"]
    assert joined.dtype == "category"
    assert joined.tolist() == [7, 9, 8, 7]


@pytest.mark.parametrize("scoring", ["loss", None])
def test_queries_in_any_order(scoring):
    case = problem("ranking", 12_000)
    names = np.array([f"query {number}" for number in np.arange(12_000) // 17])
    model = HistGBRanker(**SMALL, scoring=scoring, subsample=0.8)
    check(model, case.X, case.y, qid=names)


@pytest.mark.parametrize("seed", range(12))
def test_random_cuts_of_few_rows(seed):
    rng = np.random.default_rng(seed)
    X, y = mixed_problem(int(rng.integers(30, 400)), seed)
    cuts = {"shares": np.sort(rng.random(6) ** 3), "owners": rng.integers(5, size=7).tolist()}
    loss = ["squared_error", "huber", "absolute_error"][seed % 3]
    model = HistGBRegressor(loss, **SMALL, min_samples_leaf=2, categorical_features=[0, 1, 2])
    check(model, X, y.round(seed % 2 * 5), ["data", "feature"][seed % 4 == 0], cuts)


def test_bundles_lose_nothing_whatever_the_conflict_rate():
    X, y = mixed_problem(3000)
    together = fit_on_threads(HistGBRegressor(**SMALL, efb_conflict_rate=0.01), X, y)
    assert_same_model(together, HistGBRegressor(**SMALL).fit(X, y))
    assert together.n_bundles_ < X.shape[1] - 12


@pytest.mark.parametrize("blank_rank", [0, 1])
@pytest.mark.parametrize("values", [["Oslo", "Bodø"], pd.to_datetime(["2020", "2021"])])
def test_a_column_that_is_all_nan_in_a_frame_of_floats(values, blank_rank):
    X, y = signal(400)
    full = pd.DataFrame(
        {"x": X[:, 0], "none": np.nan, "other": np.take(values, (y > 0).astype(int))}
    )
    frames, typed = [full, full], [full, full]
    frames[blank_rank] = full.assign(other=np.nan)
    typed[blank_rank] = full.assign(other=full["other"].where(y > np.inf))

    def fit(link):
        model = HistGBRegressor(**SMALL)
        take_part(model, ParallelMode(link), {link.rank: Given(frames[link.rank], y)}, {})
        return model

    alone = HistGBRegressor(**SMALL).fit(pd.concat(typed), np.tile(y, 2))
    for model in results_on_threads(fit, 2):
        assert_same_model(model, alone)
