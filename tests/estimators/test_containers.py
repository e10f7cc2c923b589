"""From `fit` to `predict`, the same values give the same model in any container."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import get_scorer

from gbdt_hist import HistGBClassifier, HistGBRanker, HistGBRegressor
from tests.containers import FRAMES, MATRICES, VECTORS
from tests.problems import problem, signal

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
QUICK = {"max_iter": 6, "early_stopping": True, "random_state": 0}


def assert_same_fit(model, expected, X, X_expected):
    assert_array_equal(model.predict(X), expected.predict(X_expected))
    assert_array_equal(model.validation_score_, expected.validation_score_)


@pytest.mark.parametrize("container", MATRICES)
@pytest.mark.parametrize("scoring", ["loss", get_scorer("r2")])
def test_matrices(container, scoring):
    X, y = signal(300)
    X[np.abs(X) < 0.4], X[::11, 1] = 0, np.nan
    given, weights = MATRICES[container](X), np.arange(300) % 4
    for validation in (lambda rows: {}, lambda rows: {"X_val": rows, "y_val": y}):
        model, expected = (
            HistGBRegressor(**QUICK, scoring=scoring).fit(rows, y, weights, **validation(rows))
            for rows in (given, X)
        )
        assert_same_fit(model, expected, given, X)


@pytest.mark.parametrize("container", FRAMES)
@pytest.mark.parametrize("scoring", ["loss", "accuracy"])
def test_frames_with_text(container, scoring):
    X, y = signal(400)
    towns = np.array(["Århus", "Oslo", None, "東京"])[np.digitize(X[:, 0], [-1, 0, 1])]
    columns = {"town [a, b]": towns.tolist(), 'the "wave"': X[:, 1].tolist()}
    given, plain = FRAMES[container](columns), pd.DataFrame(columns)
    model, expected = (
        HistGBClassifier(**QUICK, scoring=scoring).fit(rows, y > 0) for rows in (given, plain)
    )
    assert_same_fit(model, expected, given, plain)
    assert model.score(plain, y > 0) > 0.75
    assert model.feature_names_in_.tolist() == list(columns)


@pytest.mark.parametrize("container", VECTORS)
def test_vectors(container):
    data = problem("ranking", 400)
    weights, qid = np.arange(400) % 3 / 2, data.extra["qid"]
    for make, y, extra in [
        (HistGBRegressor, data.y / 3, {"offset": weights}),
        (HistGBClassifier, np.array(list("abcd"))[data.y], {}),
        (HistGBRanker, data.y, {"qid": qid.astype(str)}),
    ]:
        plain = {"y": y, "sample_weight": weights, **extra}
        given = {name: VECTORS[container](values.tolist()) for name, values in plain.items()}
        model, expected = (make(**QUICK).fit(data.X, **each) for each in (given, plain))
        assert_same_fit(model, expected, data.X, data.X)


@pytest.mark.parametrize("container", ["lists", "fortran_order", "array_like", "pandas", "polars"])
@pytest.mark.parametrize("task", ["targets", "labels"])
def test_several_targets(container, task):
    data = problem(task, 300)
    model = data._replace(y=MATRICES[container](data.y * 1.0)).fit(**QUICK)
    assert_same_fit(model, data.fit(**QUICK), data.X, data.X)


def seconds(steps):
    return pd.Timestamp("2030-01-01", tz="UTC") + pd.to_timedelta(steps, "s")


AWKWARD = {
    "large_floats": lambda steps: 1.7e9 + steps,
    "large_integers": lambda steps: 1_700_000_000 + steps,
    "tiny": lambda steps: steps * 1e-50,
    "infinite": lambda steps: np.select(
        [steps < 4, steps < 8, steps < 12], [-np.inf, np.nan, np.inf]
    ),
    "one_or_missing": lambda steps: np.where(steps // 4 % 2, 1, np.nan),
    "dates": seconds,
    "durations": lambda steps: pd.to_timedelta(steps, "ms"),
    "intervals": lambda steps: pd.cut(steps, np.arange(-1, 16, 2)),
    "huge_levels": lambda steps: pd.Categorical((steps - 8) * 10**15),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_columns_are_learnt(kind):
    steps = np.random.default_rng(0).integers(16, size=2000)
    frame = pd.DataFrame({"blank": np.nan, "constant": 3, "column": AWKWARD[kind](steps)})
    assert (
        HistGBClassifier(max_iter=20).fit(frame, steps // 4 % 2).score(frame, steps // 4 % 2) == 1
    )


def test_thousands_of_levels_are_learnt():
    levels = np.random.default_rng(0).permutation(np.repeat(np.arange(2000), 20))
    X, y = levels[:, None] * 7 - 5000, levels % 3 == 0
    assert HistGBClassifier(categorical_features=[0], max_iter=30).fit(X, y).score(X, y) > 0.99


def test_unseen_values_at_predict():
    frame = pd.DataFrame({"text": ["a", "b", None, "b"] * 50, "number": np.arange(200.0)})
    by_text = HistGBRegressor().fit(frame, frame["text"].isna() * 1.0)
    rows = [{"text": "new", "number": 1}, {"text": None, "number": 1}]
    assert by_text.predict(rows) == pytest.approx([0, 1], abs=0.01)
    for larger in (frame["number"] < 150, frame["number"] >= 50):
        by_number = HistGBRegressor().fit(frame, larger * 1.0)
        assert by_number.predict([{"text": "a", "number": None}]) == pytest.approx(1, abs=0.01)
