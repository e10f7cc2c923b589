"""A classifier with a callable loss, and its warning about regression targets."""

import pickle
import warnings

import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

from gbdt_hist import HistGBClassifier, load
from gbdt_hist.export import to_lightgbm


def problem(kind, n_rows=600):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4))
    signal = 2 * X[:, :3] + rng.logistic(size=(n_rows, 3)) + [-3.5, 0, 1]
    targets = {
        "binary": np.where(signal[:, 0] > 0, "yes", "no"),
        "multiclass": signal.argmax(axis=1) * 10,
        "multilabel": (signal > 0).astype(int),
    }
    return X, targets[kind]


def plain(y, raw):
    if raw.ndim > y.ndim:
        p, y = softmax(raw, axis=1), np.eye(raw.shape[1])[y]
    else:
        p = expit(raw)
    return p - y, p * (1 - p)


def focal_values(y, raw):
    if raw.ndim > y.ndim:
        own = softmax(raw, axis=1)[np.arange(len(y)), y.astype(int)]
    else:
        own = expit(np.where(y == 1, raw, -raw))
    return -((1 - own) ** 2) * np.log(own)


def focal(y, raw, step=1e-4):
    """By central differences. The hessian is negative on some rows."""
    steps = step * np.eye(raw.shape[1]) if raw.ndim > y.ndim else [step]
    above, below = (
        np.stack([focal_values(y, raw + sign * each) for each in steps], axis=-1).reshape(raw.shape)
        for sign in (1, -1)
    )
    at = focal_values(y, raw)[:, None] if raw.ndim > y.ndim else focal_values(y, raw)
    return (above - below) / (2 * step), (above - 2 * at + below) / step**2


KINDS = ["binary", "multiclass", "multilabel"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_log_loss_in_any_unit_gives_the_built_in_model(kind):
    X, y = problem(kind)
    given = {"sample_weight": np.linspace(1, 3, len(X))}
    shared = {"max_iter": 10, "class_weight": None if kind == "multilabel" else "balanced"}
    built_in = HistGBClassifier(**shared).fit(X, y, **given)
    scaled = HistGBClassifier(lambda y, raw: [1e-5 * d for d in plain(y, raw)], **shared)
    scaled.fit(X, y, **given)
    assert_allclose(scaled.predict_proba(X), built_in.predict_proba(X), atol=1e-9)
    assert_array_equal(scaled.predict(X), built_in.predict(X))


@pytest.mark.parametrize("kind", KINDS)
def test_focal_loss_starts_at_its_best_constant_and_beats_the_log_loss_on_itself(kind):
    X, y = problem(kind, 3000)
    codes = y if kind == "multilabel" else np.unique(y, return_inverse=True)[1]
    constant = HistGBClassifier(focal, max_iter=1, learning_rate=1e-12).fit(X, y)
    assert_allclose(focal(codes, constant.decision_function(X))[0].mean(axis=0), 0, atol=1e-3)

    def loss_on_new_rows(loss):
        model = HistGBClassifier(loss, max_iter=40, max_leaf_nodes=4).fit(X[:2000], y[:2000])
        return focal_values(codes[2000:], model.decision_function(X[2000:])).mean()

    assert loss_on_new_rows(focal) < 0.9 * loss_on_new_rows("log_loss")


@pytest.mark.parametrize("kind", KINDS)
def test_saving_and_export_keep_the_link(kind, tmp_path):
    X, y = problem(kind)
    model = HistGBClassifier(focal, max_iter=5).fit(X, y)
    model.save(tmp_path / "model")
    loaded, expected = load(tmp_path / "model"), model.predict_proba(X)
    assert_array_equal(loaded.predict_proba(X), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)
    exported = lightgbm.Booster(model_str=to_lightgbm(model)).predict(X)
    assert_allclose(exported, expected[:, 1] if kind == "binary" else expected)
    with pytest.raises(ValueError, match="loss was the function focal"):
        loaded.fit(X, y)


def test_early_stopping_needs_a_scorer():
    X, y = problem("multiclass")
    model, given = HistGBClassifier(focal, learning_rate=0.5), {"X_val": X[400:], "y_val": y[400:]}
    with pytest.raises(ValueError, match="such as 'neg_log_loss'"):
        model.fit(X[:400], y[:400], **given)
    model.set_params(scoring="neg_log_loss").fit(X[:400], y[:400], **given)
    assert model.n_iter_ < 100
    loss = log_loss(y[400:], model.predict_proba(X[400:]))
    assert_allclose(model.validation_score_.max(), -loss)


def test_a_score_that_starts_flat_does_not_end_the_fit():
    X, y = problem("binary", 2000)
    model = HistGBClassifier(focal, learning_rate=0.04, scoring="f1_macro")
    scores = model.fit(X[:1000], y[:1000], X_val=X[1000:], y_val=y[1000:]).validation_score_
    assert scores[0] == scores[10] < scores.max() - 0.1


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y, raw: (y, y), r"raw score's shape, \(600, 3\)"),
        (lambda y, raw: (raw, -1), "must be positive"),
        (lambda y, raw: (raw * np.nan, 1), "not finite"),
    ],
)
def test_a_faulty_function_is_named(function, message):
    with pytest.raises(ValueError, match=message):
        HistGBClassifier(function).fit(*problem("multiclass"))


RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("y", "warns"),
    [
        (RNG.integers(100_000, size=3000), True),
        (RNG.normal(170, 9, 3000).round(), True),
        (np.arange(6000) % 1500, True),
        (np.arange(100).astype(str), True),
        (np.arange(3000) % 100, False),
        (np.arange(3000) % 100 * 7 + 1000, False),
        (np.append(np.arange(3000) % 50, 51), False),
        (np.arange(20), False),
    ],
)
def test_a_regression_target_is_warned_of_before_x_is_read(y, warns):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with pytest.raises(ValueError, match="categorical_features"):
            HistGBClassifier(categorical_features=[7]).fit(np.zeros((len(y), 1)), y)
    assert [("HistGBRegressor" in str(each.message), each.filename) for each in caught] == [
        (True, __file__)
    ] * warns
