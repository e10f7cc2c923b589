import numpy as np
import pytest

from gbdt_hist import HistGBClassifier
from gbdt_hist._core.common.threads import Team
from gbdt_hist._estimators import threads
from tests.core.engine import assert_same_forest, given_gradients


@pytest.mark.parametrize(
    ("n_cells", "expected"), [(0, 1), (15_000, 1), (16_000, 2), (280_000, 8), (28_000_000, 64)]
)
def test_small_fits_leave_most_of_a_large_machine_alone(monkeypatch, n_cells, expected):
    monkeypatch.setattr(threads, "_cpu_count", lambda: 64)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert threads.count_threads(None, n_cells) == expected


def test_rows_whose_gradients_are_not_kept_count_like_the_others():
    rng = np.random.default_rng(0)
    X = np.sort(rng.integers(4, size=1_200_000))[:, None]
    y = rng.random(len(X)) < (1 + X[:, 0]) / 6
    settings = {"max_iter": 1, "early_stopping": False, "l2_regularization": 0}
    alone, shared = (HistGBClassifier(n_jobs=n, **settings).fit(X, y) for n in (1, 3))

    shares, prior = np.bincount(X[:, 0], y) / np.bincount(X[:, 0]), y.mean()
    expected = np.log(prior / (1 - prior)) + 0.1 * (shares - prior) / (prior * (1 - prior))
    np.testing.assert_allclose(alone.decision_function(np.arange(4)[:, None]), expected, rtol=1e-9)
    assert_same_forest(alone, shared)


@pytest.mark.parametrize("n_threads", [1, 3])
def test_gradients_read_the_same_in_other_pieces_than_they_were_made_in(n_threads):
    gradient, hessian = np.random.default_rng(0).random((2, 1_100_003))
    with Team(n_threads) as team:
        found = given_gradients(gradient, hessian, team).arrays()
    np.testing.assert_array_equal(found, (gradient, hessian))
