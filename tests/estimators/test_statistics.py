"""Columns of many levels."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from gbdt_hist import HistGBClassifier, HistGBRegressor
from gbdt_hist._core.common.threads import Team
from gbdt_hist._core.common.tree import RANKED
from gbdt_hist._input.table import Table
from gbdt_hist._training.rows import Rows
from gbdt_hist._training.target_encoding.encoder import encode_levels
from tests.cluster.threads import assert_same_model, fit_on_threads
from tests.problems import TASKS, problem, raw_scores, signal


def with_levels(task, n_rows=2000, seed=0):
    """The strongest feature is replaced by 200 shuffled levels, of which one is missing."""
    data = problem(task, n_rows, seed)
    levels = np.random.default_rng(0).permutation(200)[(data.X[:, 0] * 30 + 100).astype(int) % 200]
    X = np.column_stack([np.where(levels == 7, np.nan, levels), data.X[:, 1:]])
    return data._replace(X=X, parameters=data.parameters | {"categorical_features": [0]})


def splits_of(model):
    return model._model.forest.splits


def error(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize("task", TASKS)
def test_every_task_learns_rare_levels(task):
    data, test = with_levels(task), with_levels(task, seed=1)
    ranked, plain = (data.fit(max_iter=30, target_statistics=on) for on in (True, False))
    assert (splits_of(ranked)["categorical"] == RANKED).any()
    assert not (splits_of(plain)["categorical"] == RANKED).any()
    scores = [raw_scores(model, test.X).reshape(len(test.X), -1)[:, 0] for model in (ranked, plain)]
    found, without = (abs(np.corrcoef(each, signal(2000, 1)[0][:, 0])[0, 1]) for each in scores)
    assert found > without


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("early_stopping", [False, True])
def test_warm_start_threads_and_pickles_change_nothing(task, early_stopping):
    data, weights = with_levels(task), np.arange(2000) % 4
    settings = {"early_stopping": early_stopping, "max_features": 0.7}
    whole = data.fit(weights, max_iter=8, n_jobs=1, **settings)
    model = pickle.loads(pickle.dumps(data.fit(weights, max_iter=3, n_jobs=3, **settings)))
    model.set_params(max_iter=8, warm_start=True).fit(data.X, data.y, weights, **data.extra)
    assert_same_model(model, whole)
    assert_array_equal(model._model.forest.ranks, whole._model.forest.ranks)


@pytest.mark.parametrize("task", ["poisson", "quantiles", "classes", "ranking"])
@pytest.mark.parametrize("max_iter", [4, "auto"])
def test_workers_agree_with_one_machine(task, max_iter):
    data = with_levels(task, 1000)
    model = data.model(max_iter=max_iter, learning_rate=0.8, max_leaf_nodes=4)
    shared = fit_on_threads(model, data.X, data.y, **data.extra)
    assert_same_model(shared, model.fit(data.X, data.y, **data.extra))
    assert_array_equal(raw_scores(shared, data.X), raw_scores(model, data.X))


@pytest.mark.parametrize("target_statistics", [True, False])
def test_warm_start_on_other_rows_keeps_the_earlier_trees(target_statistics):
    data, other = with_levels("squared_error"), with_levels("squared_error", seed=1)
    model = data.fit(max_iter=5)
    before = model.predict(data.X)
    model.set_params(max_iter=20, warm_start=True, target_statistics=target_statistics)
    model = pickle.loads(pickle.dumps(model.fit(other.X, other.y)))
    assert_array_equal(list(model.staged_predict(data.X))[4], before)
    assert error(model, data.X, data.y) < np.sqrt(np.mean((before - data.y) ** 2))


def row_ranks(codes, gradient, held):
    table = Table(len(codes), np.array([50], np.int32), None, {0: codes})
    base_gradients = [(gradient, np.ones(len(codes)))]
    rows = Rows(table=table, y=gradient[None], level_counts={0: table.count_levels(0)})
    encoding = encode_levels(rows, base_gradients, 1, Team(1), held)
    return encoding.derived[0].row_ranks


def test_a_row_knows_nothing_of_its_own_target_or_of_the_held_rows():
    rng = np.random.default_rng(0)
    codes, held = rng.integers(50, size=400), np.arange(400) % 5 == 0
    gradient = np.where(rng.random(400) < 0.25 + codes % 2 / 2, 1.0, -1.0)
    ranks = row_ranks(codes, gradient, held)
    # The prior and the edges between ranks may move a little, so it is the order that must stay.
    for changed in *np.eye(400, dtype=bool)[:20], held:
        new = row_ranks(codes, np.where(changed, -gradient, gradient), held)
        if changed is held:
            assert np.corrcoef(ranks[~held], new[~held])[0, 1] > 0.995
        else:
            assert abs(int(new[changed][0]) - int(ranks[changed][0])) <= 3


@pytest.mark.parametrize("n_levels", [40, 150, 300, 600, 3000, 10**9])
def test_a_noise_id_does_not_hurt(n_levels):
    (X, y), (X_test, y_test) = signal(6000, noise=1), signal(6000, seed=1, noise=1)
    ids, test_ids = np.random.default_rng(0).integers(n_levels, size=(2, 6000, 1))
    model = HistGBRegressor(categorical_features=[5]).fit(np.hstack([X, ids]), y)
    without = error(HistGBRegressor().fit(X, y), X_test, y_test)
    assert error(model, np.hstack([X_test, test_ids]), y_test) < 1.01 * without


def test_held_out_rows_do_not_reach_the_statistics():
    rng = np.random.default_rng(0)
    X, y = rng.integers(1000, size=(4000, 1)), rng.integers(2, size=4000)
    model = HistGBClassifier(categorical_features=[0], early_stopping=True, random_state=0)
    scores = model.set_params(validation_fraction=0.3).fit(X, y).validation_score_
    assert scores.max() < scores[0] + 0.005
    assert model.set_params(max_iter="auto").fit(X, y).n_iter_ < 100


def test_a_thousand_levels_of_four_rows_learn():
    levels = np.random.default_rng(0).permutation(np.repeat(np.arange(1000), 4))
    X, y = pd.DataFrame({"id": (levels * -(10**12)).astype(str)}), levels % 3 == 0
    assert HistGBClassifier().fit(X, y).score(X, y) > 0.99


@pytest.mark.parametrize(("n_high", "expected"), [(5, 0), (45, 1)])
def test_an_unseen_level_joins_the_common_outcome_on_clean_data(n_high, expected):
    levels = np.arange(2000) % 50
    model = HistGBRegressor().fit(levels.astype(str)[:, None], levels < n_high)
    assert model.predict([["unseen"], [None]]) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.7])
def test_an_unseen_level_gets_the_prior_however_clean_the_small_levels_are(share):
    levels = np.random.default_rng(0).permutation(9000) % 1800
    model = HistGBClassifier().fit(levels.astype(str)[:, None], levels < share * 1800)
    assert model.predict_proba([["unseen"]])[0, 1] == pytest.approx(share, abs=0.07)


def test_an_unseen_level_is_like_those_of_one_row():
    levels = np.concatenate([np.arange(2000), np.repeat(np.arange(2000, 2500), 4)])
    model = HistGBClassifier(categorical_features=[0]).fit(levels[:, None], levels < 2000)
    assert model.predict([[5], [2100], [9999]]).tolist() == [True, False, True]


def test_fisher_splits_find_levels_that_matter_only_together_with_a_number():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(60, size=9000), rng.normal(size=9000)])
    y = np.where(X[:, 0] % 2, X[:, 1], -X[:, 1])
    model = HistGBRegressor(categorical_features=[0]).fit(X[:6000], y[:6000])
    assert error(model, X[6000:], y[6000:]) < 0.15


def level_effects(n_levels, rows_a_level):
    """Levels and a number, the levels' effects, and slight noise."""
    rng, n_rows = np.random.default_rng(0), n_levels * rows_a_level
    levels = rng.permutation(n_rows) % n_levels
    X = np.column_stack([levels, rng.normal(size=n_rows)])
    return X, rng.normal(size=n_levels)[levels], rng.normal(0, 0.1, n_rows)


@pytest.mark.parametrize(("loss", "bound"), [("squared_error", 0.1), ("absolute_error", 0.2)])
@pytest.mark.parametrize("shape", [(100, 40), (200, 15)])
def test_levels_of_tens_of_rows_are_fitted_closely(loss, bound, shape):
    X, effects, noise = level_effects(*shape)
    model = HistGBRegressor(loss, categorical_features=[0]).fit(X, effects + noise)
    assert error(model, X, effects) < bound


@pytest.mark.parametrize("missing_share", [0, 0.1])
def test_a_few_dozen_small_levels_are_fitted_closely_beside_a_trend(missing_share):
    X, effects, noise = level_effects(60, 8)
    is_missing = np.arange(len(X)) < missing_share * len(X)
    X[is_missing, 0], effects[is_missing] = np.nan, 3
    model = HistGBRegressor(categorical_features=[0]).fit(X, effects + X[:, 1] + noise)
    assert error(model, X * [1, -1], effects - X[:, 1]) < 0.33
    assert abs(model.predict([[999, 0]])[0]) < 0.6


def test_levels_of_tens_of_rows_interact_with_a_number():
    X, effects, noise = level_effects(100, 40)
    model = HistGBRegressor(categorical_features=[0]).fit(X, effects * np.sign(X[:, 1]) + noise)
    assert error(model, X * [1, -1], -effects * np.sign(X[:, 1])) < 0.3


def test_a_tail_of_rare_levels_leaves_the_common_ones_their_fisher_splits():
    X, effects, noise = level_effects(20, 200)
    y, tail = effects * np.sign(X[:, 1]), 2000
    X[:tail, 0], y[:tail] = 20 + np.arange(tail), 0
    model = HistGBRegressor(categorical_features=[0]).fit(X, y + noise)
    assert error(model, X[tail:] * [1, -1], -y[tail:]) < 0.2


@pytest.mark.parametrize(("shape", "bound"), [((100, 40), 0.1), ((1000, 4), 0.5)])
def test_one_huge_weight_does_not_hide_the_levels(shape, bound):
    X, effects, noise = level_effects(*shape)
    weights = np.append(1e8, np.ones(len(X) - 1))
    model = HistGBRegressor(categorical_features=[0]).fit(X, effects + noise, weights)
    assert error(model, X, effects) < bound


def test_a_few_huge_targets_do_not_hide_the_levels():
    X, effects, noise = level_effects(100, 40)
    X[:, 1] = is_huge = np.arange(len(X)) < 25
    model = HistGBRegressor(categorical_features=[0]).fit(
        X, np.where(is_huge, 1e9, effects + noise)
    )
    assert error(model, X[~is_huge], effects[~is_huge]) < 0.06


@pytest.mark.parametrize("shape", [(100, 40), (200, 15), (60, 100)])
def test_statistics_cost_little_on_nearly_clean_levels(shape):
    X, effects, noise = level_effects(*shape)
    with_them, without = (
        HistGBRegressor(categorical_features=[0], target_statistics=on).fit(X, effects + noise)
        for on in (True, False)
    )
    new = effects + noise[::-1]
    assert error(with_them, X, new) < 1.15 * error(without, X, new)


def test_no_rank_joins_the_two_outcomes_of_clean_levels():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(1000, size=9000), rng.normal(size=9000)])
    effects = 10.0 * (X[:, 0] < 480)
    model = HistGBRegressor(categorical_features=[0], max_iter=50)
    model.fit(X, effects + X[:, 1] + rng.normal(size=9000))
    assert error(model, X * [1, -1], effects - X[:, 1]) < 0.3


@pytest.mark.parametrize("effects", [[10, 10], [10, -10]])
def test_large_levels_with_an_effect_do_not_vouch_for_small_ones_without(effects):
    rng = np.random.default_rng(0)
    levels = np.where(np.arange(9000) < 4500, np.arange(9000) % 2, rng.integers(2, 999, 9000))
    X, truth = np.column_stack([levels, rng.normal(size=9000)]), np.pad(effects, (0, 999))[levels]
    model = HistGBRegressor(categorical_features=[0])
    model.fit(X, truth + X[:, 1] + rng.normal(size=9000))
    assert error(model, X * [1, -1], truth - X[:, 1]) < 0.22


def test_the_offset_is_not_put_down_to_the_levels():
    rng = np.random.default_rng(0)
    levels = rng.integers(300, size=6000)
    exposure, rates = rng.uniform(1, 100, 300)[levels], 1 + levels % 2
    model = HistGBRegressor("poisson", categorical_features=[0])
    model.fit(levels[:, None], rng.poisson(exposure * rates), offset=np.log(exposure))
    assert error(model, levels[:, None], rates) < 0.1


@pytest.mark.parametrize("task", ["squared_error", "absolute_error", "poisson"])
def test_the_scale_of_y_and_of_the_weights_does_not_matter(task):
    data, weights = with_levels(task), 1 + np.arange(2000) % 3
    data = data._replace(y=data.y.round())
    expected = data.fit(weights).predict(data.X)
    for factor in 1e-12, 1e20:
        scaled = data._replace(y=data.y * factor).fit(weights / factor)
        assert_allclose(scaled.predict(data.X) / factor, expected, rtol=1e-6, atol=1e-6)


def test_constraints_are_by_the_users_columns():
    data = with_levels("squared_error")
    model = data.fit(interaction_cst=[{0, 1}], monotonic_cst={2: -1})
    pairs = np.abs(model.shap_interaction_values(data.X[:200])).sum(axis=0)
    assert pairs[0, 1] > 0
    assert_allclose(pairs[:2, 2:], 0, atol=1e-9)
    assert (model.predict(data.X + np.eye(5)[2]) <= model.predict(data.X)).all()
    forest = data.fit(interaction_cst="no_interactions")._model.forest
    features = [set(forest.tree(index).splits["feature"]) for index in range(forest.n_trees)]
    assert {0} in features
    assert max(map(len, features)) == 1


def test_max_features_draws_a_column_with_all_its_statistics():
    data = with_levels("squared_error")
    model = data.fit(max_features=0.2, max_iter=300, max_leaf_nodes=2, learning_rate=1e-3)
    assert 0.13 < np.mean(splits_of(model)["feature"] == 0) < 0.27


def test_sparse_input_gives_the_same_model():
    data = with_levels("binary")
    assert_same_model(data._replace(X=sparse.csr_array(data.X)).fit(), data.fit())


def test_many_classes_learn_rare_levels_from_the_statistics_of_groups():
    levels = np.random.default_rng(0).permutation(np.arange(3000) % 600)[:, None]
    model = HistGBClassifier(categorical_features=[0], max_iter=10).fit(levels, levels[:, 0] % 50)
    assert model.score(levels, levels[:, 0] % 50) > 0.99
    assert len(model._model.forest.ranks) == 602 * (8 + 7)
    shared = fit_on_threads(model.set_params(max_iter=1), levels, levels[:, 0] % 50)
    assert_same_model(shared, model.fit(levels, levels[:, 0] % 50))


def test_many_targets_of_any_units_learn_rare_levels():
    X, effects, noise = level_effects(500, 5)
    y = np.random.default_rng(1).normal(size=(len(X), 33)) * 1e6
    y[:, 0] = effects + noise
    model = HistGBRegressor(categorical_features=[0], max_iter=30, max_leaf_nodes=4).fit(X, y)
    assert np.corrcoef(model.predict(X)[:, 0], effects)[0, 1] > 0.7


def test_a_level_costs_the_model_a_byte_beside_its_value():
    levels = np.arange(300_000)[:, None] // 2
    model = HistGBRegressor(categorical_features=[0], max_iter=20, early_stopping=False)
    model.fit(levels, levels[:, 0] % 2)
    assert len(pickle.dumps(model)) < 150_000 * (8 + 1) + 100_000
    assert_array_equal(model.predict(levels) > 0.5, levels[:, 0] % 2)


@pytest.mark.parametrize("task", ["squared_error", "classes"])
def test_one_row_many_rows_and_shap_agree(task):
    data = with_levels(task)
    model, X = data.fit(), np.vstack([[[np.nan] * 5, [1e6, *[np.nan] * 4]], data.X[:600]])
    scores = raw_scores(model, X)
    assert_array_equal([raw_scores(model, row[None])[0] for row in X[:100]], scores[:100])
    assert_allclose(model.shap_values(X).sum(axis=1) + model.expected_value_, scores, atol=1e-10)
    assert model.feature_importances_.argmax() == 0


@pytest.mark.parametrize(("rows_a_level", "has_statistics"), [(5, True), (1100, False)])
def test_levels_of_ample_rows_need_no_statistics(rows_a_level, has_statistics):
    levels = np.arange(40 * rows_a_level)[:, None] % 40
    model = HistGBRegressor(categorical_features=[0], early_stopping=False)
    model.fit(levels, np.sin(levels[:, 0]))
    assert (len(model._model.forest.ranks) > 0) == has_statistics
    assert model.n_bundles_ == 1
