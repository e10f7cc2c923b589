"""What holds for every task: threads, weights, warm starts, stages and offsets."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.problems import TASKS, problem, raw_scores

every_task = pytest.mark.parametrize("task", TASKS)
pointwise = pytest.mark.parametrize("task", [task for task in TASKS if task != "ranking"])


@every_task
def test_learns(task):
    model, unseen = problem(task, 3000).fit(max_iter=60), problem(task, seed=1)
    least = {"quantiles": 0.65, "classes": 0.75, "ranking": 0.93}.get(task, 0.85)
    assert model.score(unseen.X, unseen.y, **unseen.extra) > least
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(unseen.X), model.predict(unseen.X))


@every_task
def test_same_bits_on_any_threads(task):
    data = problem(task, 30_000)
    weights = np.random.default_rng(0).lognormal(size=30_000)
    one, *others = (data.fit(weights, n_jobs=n, max_iter=3, max_features=0.7) for n in (1, 2, 5))
    for other in others:
        assert_array_equal(raw_scores(other, data.X), raw_scores(one, data.X))
        assert_array_equal(other.train_score_, one.train_score_)
        assert_array_equal(other.validation_score_, one.validation_score_)


@every_task
@pytest.mark.parametrize("n_rows", [1000, 12_000])
@pytest.mark.parametrize("sampling", [{"max_features": 0.6}, {"goss_a": 0.2}], ids=str)
def test_warm_start_equals_one_longer_fit(task, n_rows, sampling):
    data = problem(task, n_rows)
    whole, parts = data.fit(max_iter=7, **sampling), data.fit(max_iter=3, **sampling)
    parts = pickle.loads(pickle.dumps(parts))
    parts.set_params(warm_start=True, max_iter=7).fit(data.X, data.y, **data.extra)
    assert_array_equal(raw_scores(parts, data.X), raw_scores(whole, data.X))
    assert_array_equal(parts.validation_score_, whole.validation_score_)


@every_task
def test_stages_equal_shorter_fits(task):
    data = problem(task)
    longer, shorter = (data.fit(max_iter=n, early_stopping=False) for n in (5, 3))
    for method in ("predict", "predict_proba", "decision_function"):
        if hasattr(longer, method):
            stages = list(getattr(longer, f"staged_{method}")(data.X))
            assert len(stages) == 5
            assert_array_equal(stages[2], getattr(shorter, method)(data.X))
            assert_array_equal(stages[4], getattr(longer, method)(data.X))


@every_task
def test_rows_of_weight_zero_are_dropped(task):
    data = problem(task)
    weights = np.random.default_rng(0).integers(3, size=1000) * 1.0
    kept = weights > 0
    data.y[~kept] = data.y[~kept][::-1]
    dropped = data.take(kept).fit(weights[kept], early_stopping=True)
    weighted = data.fit(weights, early_stopping=True)
    assert_array_equal(raw_scores(weighted, data.X), raw_scores(dropped, data.X))


@every_task
@pytest.mark.parametrize("unit", [1e-9, 1e-3, 5e307])
def test_only_ratios_of_weights_matter(task, unit):
    data, penalties = problem(task), {"l2_regularization": 3.0, "l1_regularization": 0.1}
    for weights in (np.ones(1000), np.random.default_rng(0).uniform(1, 3, size=1000)):
        plain, scaled = data.fit(weights, **penalties), data.fit(weights * unit, **penalties)
        assert_allclose(raw_scores(scaled, data.X), raw_scores(plain, data.X), atol=1e-8)


@every_task
def test_one_huge_weight_leaves_the_rest_learnt(task):
    data, weights = problem(task, 3000), np.r_[1e8, np.ones(2999)]
    plain, weighted = (data.fit(each, max_iter=80) for each in (None, weights))
    scores = [model.score(data.X, data.y, **data.extra) for model in (plain, weighted)]
    assert scores[1] > scores[0] - 0.06


@pointwise
def test_whole_weights_equal_repeated_rows(task):
    data = problem(task, 400)
    repeats = np.random.default_rng(0).integers(1, 5, size=400)
    parameters = {"min_samples_leaf": 1, "l2_regularization": 0.0, "max_leaf_nodes": 8}
    parameters["early_stopping"] = False  # It would hold out other rows.
    weighted = raw_scores(data.fit(repeats, **parameters), data.X)
    repeated = data.take(np.repeat(np.arange(400), repeats)).fit(**parameters)
    assert len(np.unique(weighted)) > 20
    assert_allclose(weighted, raw_scores(repeated, data.X), atol=1e-7)


def test_least_leaf_size_counts_rows_whatever_their_weights():
    data = problem("binary")
    model = data.fit(np.random.default_rng(0).lognormal(sigma=3, size=1000), max_iter=1)
    assert np.unique(raw_scores(model, data.X), return_counts=True)[1].min() >= 20


@every_task
def test_rows_sorted_by_target_are_as_good_as_shuffled(task):
    data, unseen = problem(task, 12_000), problem(task, 4000, seed=1)
    ordered = data.take(data.y.reshape(12_000, -1)[:, 0].argsort())
    scores = [each.fit().score(unseen.X, unseen.y, **unseen.extra) for each in (data, ordered)]
    assert scores[1] == pytest.approx(scores[0], abs=0.02)


@pointwise
def test_constant_offset_changes_nothing(task):
    data, offset = problem(task), np.full(1000, 2.0)
    model = data.model().fit(data.X, data.y, offset=offset)
    plain = data.fit()
    assert model.score(data.X, data.y, offset=offset) == pytest.approx(
        plain.score(data.X, data.y), abs=0.02 if task == "classes" else 1e-6
    )
    *_, last = model.staged_predict(data.X, offset=offset)
    assert_array_equal(last, model.predict(data.X, offset=offset))


@every_task
def test_fit_prints_nothing_and_changes_no_argument(task, capfd):
    data, weights = problem(task), np.random.default_rng(0).uniform(size=1000)
    arguments = [data.X, data.y, weights, *data.extra.values()]
    before = [each.copy() for each in arguments]
    data.fit(weights, early_stopping=True)
    assert all(map(np.array_equal, arguments, before))
    assert capfd.readouterr() == ("", "")
