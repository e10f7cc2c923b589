import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

from gbdt_hist import HistGBClassifier
from tests.problems import problem, signal


@pytest.mark.parametrize("names", [["no", "yes"], [False, True], [-7, 40], [3, 10, 200, 9000]])
@pytest.mark.parametrize("scoring", ["loss", "neg_log_loss", None])
def test_labels_of_any_kind(names, scoring):
    data = problem("binary" if len(names) == 2 else "classes", 2000)
    y = np.array(names)[data.y]
    model = data.model(scoring=scoring)
    model.fit(data.X[:1500], y[:1500], X_val=data.X[1500:], y_val=y[1500:].tolist())
    assert model.classes_.tolist() == names
    assert model.score(data.X, y) > 0.75


def test_unseen_validation_label():
    data = problem("binary")
    with pytest.raises(ValueError, match=r"y_val .*unseen"):
        data.model().fit(data.X, data.y, X_val=data.X, y_val=data.y + 1)


@pytest.mark.parametrize("early_stopping", [False, True])
def test_one_class(early_stopping):
    X, _ = signal(100)
    model = HistGBClassifier(early_stopping=early_stopping).fit(X, ["only"] * 100)
    assert_array_equal(model.predict_proba(X), np.ones((100, 1)))
    assert set(model.predict(X, offset=np.full(100, 99.0))) == {"only"}


@pytest.mark.parametrize("scoring", ["loss", "accuracy"])
def test_class_of_one_row_with_early_stopping(scoring):
    data = problem("classes", 300)
    data.y[17] = 9
    model = data.fit(early_stopping=True, scoring=scoring, validation_fraction=0.5)
    assert model.classes_.tolist() == [0, 1, 2, 3, 9]
    assert model.predict_proba(data.X[[17]])[0, 4] > 1 / 300


def test_class_of_weight_zero_is_no_class():
    data = problem("classes")
    assert data.fit(data.y != 1).classes_.tolist() == [0, 2, 3]


@pytest.mark.parametrize("n_classes", [2, 6])
@pytest.mark.parametrize("learning_rate", [0.1, 0.5, 1.0])
def test_rare_classes_do_not_diverge(n_classes, learning_rate):
    X, y = signal(20_000)[0], np.zeros(20_000, int)
    y[: 4 * (n_classes - 1)] = np.repeat(np.arange(1, n_classes), 4)
    model = HistGBClassifier(
        learning_rate=learning_rate, max_iter=25, l2_regularization=0.0, validation_fraction=None
    )
    scores = model.fit(X, y).train_score_
    assert (scores[1:] > scores[0]).all()
    assert log_loss(y, model.predict_proba(X)) == pytest.approx(-scores[-1], rel=1e-6)


def test_class_weight_multiplies_sample_weight():
    data, weights = problem("classes"), np.random.default_rng(0).uniform(1, 2, size=1000)
    named = data._replace(y=np.array(list("abcd"))[data.y])
    model = named.fit(weights, class_weight={"a": 3, "c": 0.5}, early_stopping=True)
    expected = data.fit(weights * np.array([3, 1, 0.5, 1])[data.y], early_stopping=True)
    assert_array_equal(model.predict_proba(data.X), expected.predict_proba(data.X))


def test_balanced_classes_start_level():
    data, weights = problem("classes"), np.random.default_rng(0).uniform(1, 9, size=1000)
    model = data.fit(weights, class_weight="balanced", min_samples_leaf=1000)
    assert_allclose(model.predict_proba(data.X), 0.25)


def test_class_weight_of_zero_keeps_the_class():
    data = problem("classes")
    assert data.fit(class_weight={1: 0}).predict_proba(data.X)[:, 1].max() < 1e-9


@pytest.mark.parametrize("given", [{"1": 2}, {0: -1}, {0: np.nan}, {0: 0, 1: 0}, "equal"])
def test_bad_class_weight(given):
    with pytest.raises(ValueError, match="class_weight"):
        problem("binary").fit(class_weight=given)


def test_several_labels_equal_one_model_each():
    data = problem("labels")
    model = data.fit()
    alone = [data._replace(y=y).fit().predict_proba(data.X)[:, 1] for y in data.y.T]
    assert_allclose(model.predict_proba(data.X).T, alone, rtol=1e-12)
    assert_array_equal(model.predict(data.X), model.predict_proba(data.X) > 0.5)
    with pytest.raises(ValueError, match="only 0 and 1"):
        model.fit(data.X, data.y * 2)
    with pytest.raises(ValueError, match="class_weight"):
        data.fit(class_weight="balanced")


@pytest.mark.parametrize("task", ["binary", "classes"])
def test_offset_carries_on_from_another_model(task):
    data = problem(task)._replace(parameters={"l2_regularization": 0})
    first = data.fit()
    offset = first.decision_function(data.X)
    second = data.model().fit(data.X, data.y, offset=offset)
    loss = log_loss(data.y, second.predict_proba(data.X, offset=offset))
    assert loss == pytest.approx(log_loss(data.y, data.fit(max_iter=30).predict_proba(data.X)), 0.1)


def test_too_many_classes():
    with pytest.raises(ValueError, match=r"1000000 classes.*limit is 4096"):
        HistGBClassifier().fit(np.zeros((10**6, 1)), np.arange(10**6))
