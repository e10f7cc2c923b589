"""The Auto estimators honour what states the problem, and their blend is one model."""

import io
import pickle
from itertools import count

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from gbdt_hist import (
    AutoHistGBClassifier,
    AutoHistGBRegressor,
    HistGBClassifier,
    HistGBRegressor,
    load,
)
from gbdt_hist.export import to_onnx
from tests.export.runtime import run


def table(n_rows, seed=0):
    """A line, a kink, effects of many levels, and a table of effects by month and shop."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(99).normal(size=(3, 60))
    user, month, shop = (rng.integers(n, size=n_rows) for n in (60, 10, 6))
    a, b = rng.normal(size=(2, n_rows))
    signal = a + np.abs(b) + effects[0, user] + effects[1, 6 * month + shop]
    X = pd.DataFrame(
        {
            "a": a,
            "b": np.where(b > 1.5, np.nan, b),
            "user": [f"user {each}" for each in user],
            "month": month,
            "shop": np.array([*"uvwxy", None])[shop],
        }
    )
    return X, signal + 0.5 * rng.normal(size=n_rows)


def regressor(**parameters):
    return AutoHistGBRegressor(**{"random_state": 0, "n_jobs": 1} | parameters)


X, y = table(1600)
X_NEW, Y_NEW = table(2000, seed=1)
X_NEW.loc[:9, "user"] = "new"
CLASSES = np.digitize(y, [0, 1.5])


@pytest.fixture(scope="module")
def fitted():
    return regressor().fit(X, y)


@pytest.fixture(scope="module")
def classifier():
    return AutoHistGBClassifier(random_state=0, n_jobs=1).fit(X, CLASSES)


@parametrize_with_checks([AutoHistGBClassifier(n_jobs=1), AutoHistGBRegressor(n_jobs=1)])
def test_estimator_check(estimator, check):
    check(estimator)


def test_column_names():
    check_dataframe_column_names_consistency("AutoHistGBRegressor", regressor())


def test_the_blend_beats_a_single_model(fitted):
    single = HistGBRegressor(max_iter="auto", random_state=0, n_jobs=1).fit(X, y)
    errors = [mean_squared_error(Y_NEW, model.predict(X_NEW)) for model in (fitted, single)]
    assert errors[0] < 0.8 * errors[1]
    assert sum(member["weight"] for member in fitted.members_) <= 1


@pytest.mark.parametrize("effort", ["fast", "best"])
def test_threads_change_no_bit(effort):
    models = [AutoHistGBClassifier(effort, random_state=0, n_jobs=n) for n in (1, 3)]
    first, second = (model.fit(X[:150], CLASSES[:150]).predict_proba(X) for model in models)
    np.testing.assert_array_equal(first, second)


def test_shap_values_add_up_by_the_users_columns(fitted, classifier):
    rows = X_NEW[:30]
    for model, raw in (fitted, fitted.predict), (classifier, classifier.decision_function):
        values = model.shap_values(rows)
        np.testing.assert_allclose(values.sum(axis=1) + model.expected_value_, raw(rows), atol=1e-9)
        assert values.shape[1] == len(model.feature_importances_) == 5


def test_a_line_is_explained_as_one():
    rows = np.random.default_rng(0).uniform(-1, 1, (600, 3))
    model = regressor().fit(rows, rows @ [2, -1, 0])
    np.testing.assert_allclose(
        model.shap_values(rows), (rows - rows.mean(0)) * [2, -1, 0], atol=0.1
    )
    np.testing.assert_allclose(model.feature_importances_, [0.8, 0.2, 0], atol=0.03)


def test_files_pickles_and_stages_predict_the_same(fitted, classifier):
    for model in fitted, classifier:
        model.save(file := io.BytesIO())
        for copy in load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model)):
            assert (type(copy), copy.members_) == (type(model), model.members_)
            np.testing.assert_array_equal(copy.predict(X_NEW), model.predict(X_NEW))
    stages = list(fitted.staged_predict(X_NEW[:5]))
    np.testing.assert_array_equal(stages[-1], fitted.predict(X_NEW[:5]))
    np.testing.assert_array_equal(stages[19], fitted.truncated(20).predict(X_NEW[:5]))


def test_onnx_predicts_the_same(fitted, classifier):
    np.testing.assert_allclose(run(to_onnx(fitted), X_NEW)[0].ravel(), fitted.predict(X_NEW))
    proto = to_onnx(classifier)
    names = [output.name for output in proto.graph.output]
    probabilities = run(proto, X_NEW)[names.index("probabilities")]
    np.testing.assert_allclose(probabilities, classifier.predict_proba(X_NEW))


@pytest.mark.parametrize("sign", [1, -1])
def test_monotone_constraints_hold(sign):
    model = regressor(monotonic_cst={"a": sign, "month": 1}).fit(X, y)
    for column, values, own in ("a", np.linspace(-3, 3, 80), sign), ("month", range(10), 1):
        curves = [model.predict(X[:20].assign(**{column: value})) for value in values]
        assert (own * np.diff(curves, axis=0) >= 0).all()


def test_interaction_constraints_hold():
    model = regressor(interaction_cst="no_interactions").fit(X, y)
    values = model.shap_interaction_values(X[:5])
    np.testing.assert_allclose(values * (1 - np.eye(5)), 0, atol=1e-12)


def test_weights_and_offsets_are_honoured():
    rng = np.random.default_rng(0)
    rows, exposure = rng.integers(2, size=(2000, 1)), rng.uniform(1, 9, 2000)
    is_heavy = rng.random(2000) < 0.5
    counts = rng.poisson(exposure * (1 + rows[:, 0]) * np.where(is_heavy, 1, 5))
    model = regressor(loss="poisson")
    model.fit(rows, counts, np.where(is_heavy, 3, 1), offset=np.log(exposure))
    np.testing.assert_allclose(model.predict([[0], [1]]), [2, 4], rtol=0.1)


@pytest.mark.parametrize("parameters", [{}, {"effort": "best"}, {"cv": GroupKFold(3)}])
def test_groups_keep_the_blend_from_memorising_them(parameters):
    rng = np.random.default_rng(0)
    groups = np.arange(600) // 6
    rows, target = (
        rng.normal(size=(100, 4))[groups] + rng.normal(0, 1e-3, (600, 4)),
        rng.normal(size=100)[groups],
    )
    models = regressor(**parameters).fit(rows, target, groups=groups), regressor().fit(rows, target)
    # The targets are noise, so for new groups any spread of the predictions is error.
    new_rows = rng.normal(size=(500, 4))
    grouped, ungrouped = (model.predict(new_rows).var() for model in models)
    assert grouped < ungrouped / 2


def test_the_last_split_of_cv_chooses_the_blend():
    rows = np.random.default_rng(0).normal(size=(900, 1))
    target = np.sin(4 * rows[:, 0]) * np.where(np.arange(900) < 720, 1, -1)
    short, long = (regressor(cv=cv).fit(rows, target).n_iter_ for cv in (TimeSeriesSplit(4), None))
    assert 2 * short < long


def test_quantiles_cover_new_rows():
    model = regressor(loss="quantile", quantile=[0.1, 0.9]).fit(X, y)
    shares = (Y_NEW[:, None] < model.predict(X_NEW)).mean(axis=0)
    np.testing.assert_allclose(shares, [0.1, 0.9], atol=0.04)


@pytest.mark.parametrize("loss", ["absolute_error", "huber", "gamma", "tweedie", "cross_entropy"])
def test_each_loss_learns(loss):
    model = regressor(loss=loss).fit(X, 1 / (1 + np.exp(-y / 2)))
    assert model.score(X_NEW, 1 / (1 + np.exp(-Y_NEW / 2))) > 0.8


def test_a_callable_loss_gives_the_blend_of_the_loss_that_it_spells(fitted):
    model = regressor(loss=lambda y, raw: (raw - y, np.ones_like(y))).fit(X, y)
    assert model.members_ == fitted.members_
    np.testing.assert_allclose(model.predict(X_NEW), fitted.predict(X_NEW), atol=0.05)


def test_each_target_counts_whatever_its_unit_or_missing_values():
    targets = np.column_stack([1e-6 * y, 1e6 * X["a"].where(X.index % 2 == 0)])
    model = regressor().fit(X, targets)
    assert model.score(X_NEW, np.column_stack([1e-6 * Y_NEW, 1e6 * X_NEW["a"]])) > 0.9


def test_several_labels():
    labels = np.column_stack([y > 1, X["a"] > 0])
    models = AutoHistGBClassifier(random_state=0, n_jobs=1), HistGBClassifier(n_jobs=1)
    blend, single = (model.fit(X, labels).predict_proba(X_NEW)[:, 0] for model in models)
    assert log_loss(Y_NEW > 1, blend) < log_loss(Y_NEW > 1, single)


def test_sparse_rows_give_the_model_of_dense_ones():
    rows = sparse.random(300, 500, density=0.05, format="csr", random_state=0)
    target = rows[:, :9].toarray().sum(axis=1)
    first, second = (regressor().fit(each, target).predict(rows) for each in (rows, rows.toarray()))
    np.testing.assert_array_equal(first, second)


def test_identifiers_are_not_stored():
    model = regressor().fit(X.assign(mail=[f"{row}@example.org" for row in X.index]), y)
    assert b"example" not in pickle.dumps(model)


def test_a_single_claim_is_fitted():
    model = regressor(effort="best", loss="poisson").fit(X[:100], np.arange(100) == 7)
    assert model.predict(X[:100]).mean() == pytest.approx(0.01, rel=0.5)


@pytest.mark.parametrize("budget", [1, 150, 600])
def test_the_time_budget_is_kept(budget, monkeypatch):
    ticks = count()
    monkeypatch.setattr("time.perf_counter", lambda: next(ticks))
    model = regressor(effort="best", time_budget=budget).fit(X, y)
    assert next(ticks) <= max(1.2 * budget, 120)
    assert model.score(X_NEW, Y_NEW) > (0.8 if budget > 1 else 0)


def test_progress_is_shown_on_request(capsys):
    regressor().fit(X[:100], y[:100])
    assert capsys.readouterr().err == ""
    regressor(verbose=1).fit(X[:100], y[:100])
    assert "100%" in (shown := capsys.readouterr().err)
    assert "held-out loss" in shown


def test_a_refused_fit_leaves_the_model(classifier):
    model = pickle.loads(pickle.dumps(classifier)).set_params(monotonic_cst={"a": 1})
    with pytest.raises(ValueError, match="multiclass"):
        model.fit(X, CLASSES)
    np.testing.assert_array_equal(model.predict_proba(X), classifier.predict_proba(X))
