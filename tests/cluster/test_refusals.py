"""What is wrong on one worker is an error on all, which names the cause."""

from functools import partial
from itertools import count

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gbdt_hist import HistGBRegressor
from gbdt_hist._cluster import worker
from gbdt_hist._cluster.worker import take_part
from gbdt_hist._estimators.arguments import Given
from gbdt_hist._training.parallel_mode import ParallelMode
from tests.cluster.threads import fit_on_threads, on_threads
from tests.problems import signal

X, Y = signal(200)
FRAME = pd.DataFrame(X, columns=list("abcde"))


def assert_all_raise(parts, message, parameters=({}, {}), modes=("data", "data")):
    def fit(link):
        model = HistGBRegressor(max_iter=2, **parameters[link.rank])
        take_part(model, ParallelMode(link, modes[link.rank]), {link.rank: parts[link.rank]}, {})

    for future in on_threads(fit, 2):
        with pytest.raises((ValueError, TypeError), match=message):
            future.result()


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (Given(X, Y), Given(X, Y * np.nan), "y contains NaN"),
        (Given(X, Y), Given(X, Y[1:]), "y has 199 rows"),
        (Given(X, Y), Given(X[:0], Y), "y has 200 rows"),
        (Given(X, Y), Given(X, None), "y has 1 column.* not given"),
        (Given(X, Y), Given(X, X), "y has 5 column"),
        (Given(X, Y), Given(X, Y, np.ones(200)), "sample_weight has"),
        (Given(X, Y, 0), Given(X, Y, 0), "Every weight"),
        (Given(X, Y), Given(X[:, 1:], Y), "other columns on worker 1"),
        (Given(FRAME, Y), Given(FRAME.iloc[:, ::-1], Y), "other columns on worker 1"),
        (Given(FRAME, Y), Given(FRAME.assign(c="text"), Y), "column 'c'.* text on worker 1"),
        (Given(X, Y), Given(sparse.csr_array(X), Y), "sparse in the same columns"),
        (Given(None, None), Given(X[:0], Y[:0]), "no rows on any worker"),
    ],
)
def test_bad_input(first, second, message):
    assert_all_raise([first, second], message)


def test_workers_that_disagree():
    parts = [Given(X, Y)] * 2
    assert_all_raise(parts, "differ in max_depth", parameters=({}, {"max_depth": 3}))
    assert_all_raise(parts, "differ in tree_learner", modes=("data", "voting"))
    assert_all_raise(parts, "tree_learner must be", modes=("data", "serial"))


def test_workers_of_different_versions(monkeypatch):
    versions = count()

    class Version:
        def __reduce__(self):
            return str, (next(versions),)

    monkeypatch.setattr(worker, "__version__", Version())
    assert_all_raise([Given(X, Y)] * 2, "differ in the version of gbdt_hist")


@pytest.mark.parametrize("mode", ["data", "feature"])
def test_empty_validation_data(mode):
    with pytest.raises(ValueError, match="X_val has no rows"):
        fit_on_threads(HistGBRegressor(), X, Y, mode, X_val=X[:0], y_val=Y[:0])


def test_no_message_that_was_cut_short_is_read():
    def fit(link, mode, damaged):
        transfer = link.transfer

        def lossy(*arguments):
            received = transfer(*arguments)
            if link.rank == 0 and link.n_rounds == damaged:
                return received[:-1] if received else b"?"
            return received

        link.transfer = lossy
        model = HistGBRegressor(max_iter=1, max_leaf_nodes=3, n_jobs=1)
        take_part(model, ParallelMode(link, mode), {link.rank: Given(X, Y)}, {})
        return link.n_rounds

    errors = [
        on_threads(partial(fit, mode=mode, damaged=i + 1), 2)[0].exception()
        for mode in ("data", "feature")
        for i in range(on_threads(partial(fit, mode=mode, damaged=0), 2)[0].result())
    ]
    assert None not in errors
    assert sum("Worker 1 sent a message of the wrong length" in str(each) for each in errors) >= 5


def test_failure_in_mid_fit():
    def too_short_after_a_round(y, raw):
        return raw - y, 1.0 if np.ptp(raw - y) == np.ptp(y) else np.ones(3)

    parameters = {"loss": lambda y, raw: (raw - y, 1.0)}, {"loss": too_short_after_a_round}
    assert_all_raise([Given(X, Y)] * 2, "must return arrays of y's shape", parameters)


def test_a_full_memory_ends_the_fit_on_every_worker():
    models = [HistGBRegressor(max_iter=2).fit(X, Y) for _ in range(8)]
    before = [vars(model).copy() for model in models]

    def fit(link):
        def loss(y, raw):
            if link.rank == 5 and np.ptp(raw) > 0:
                raise MemoryError
            return raw - y, 1.0

        before[link.rank]["loss"] = models[link.rank].loss = loss
        take_part(models[link.rank], ParallelMode(link), {link.rank: Given(X, Y)}, {})

    assert {type(future.exception()) for future in on_threads(fit, 8)} == {MemoryError}
    assert list(map(vars, models)) == before


def test_a_scorer_cannot_read_x():
    model = HistGBRegressor(early_stopping=True, scoring=lambda model, X, y: X[:, 0].mean())
    with pytest.raises(ValueError, match="no worker has all of X"):
        fit_on_threads(model, X, Y)
