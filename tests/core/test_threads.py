import signal
import threading
from concurrent.futures import CancelledError

import pytest

from gbdt_hist import HistGBClassifier, HistGBRegressor
from gbdt_hist._core.common.threads import Team
from tests.core.engine import assert_same_forest, mixed_problem


@pytest.mark.parametrize("n_rows", [500, 20_000, 60_000])
@pytest.mark.parametrize(
    ("estimator", "n_classes", "parameters"),
    [
        (HistGBRegressor, None, {}),
        (HistGBClassifier, 2, {"max_leaf_nodes": 100}),
        (HistGBClassifier, 3, {"goss_a": 0.2, "max_features": 0.5, "random_state": 0}),
    ],
)
def test_the_model_is_the_same_on_any_number_of_threads(n_rows, estimator, n_classes, parameters):
    X, y = mixed_problem(n_rows)
    y = y if n_classes is None else (y // 4) % n_classes
    fixed = {"max_iter": 4, "early_stopping": False, "categorical_features": [0, 1, 2]}
    one, *others = (estimator(n_jobs=n, **fixed, **parameters).fit(X, y) for n in (1, 2, 5))
    for other in others:
        assert_same_forest(one, other)


def test_every_task_runs_once_and_no_thread_is_left():
    before = threading.active_count()
    with Team(5) as team:
        for n_items in [*range(40), 1000]:
            assert team.map(lambda item: item + 1, range(n_items)) == [*range(1, n_items + 1)]
    assert threading.active_count() == before


def test_an_error_in_a_task_reaches_the_caller():
    with Team(3) as team, pytest.raises(ZeroDivisionError):
        team.map(lambda item: 1 / item, range(-20, 20))


@pytest.mark.parametrize("failure", ["caller", "worker", "signal"])
def test_a_failure_stops_the_work_of_solo_teams(failure):
    """With a signal, the caller has done its own item and only waits."""
    caller, both_started, stopped = threading.current_thread(), threading.Barrier(2), []

    def work(_):
        both_started.wait(60)
        role = "caller" if threading.current_thread() is caller else "worker"
        if role == failure:
            raise ZeroDivisionError
        if failure == "signal" and role == "caller":
            return
        try:
            for turn in range(10**7):
                team.solo().map(abs, [1])
                if failure == "signal" and turn == 10_000:
                    signal.raise_signal(signal.SIGINT)
        except CancelledError:
            stopped.append(role)
            raise

    handler = signal.signal(signal.SIGINT, lambda *_: 1 / 0)
    with Team(2) as team:
        with pytest.raises(ZeroDivisionError):
            team.map(work, range(2))
        assert team.map(abs, [-1, -2]) == [1, 2]
    signal.signal(signal.SIGINT, handler)
    assert len(stopped) == 1
