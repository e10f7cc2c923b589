"""loss="cross_entropy", for rates and soft labels."""

import lightgbm
import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit, xlogy

from gbdt_hist import HistGBClassifier, HistGBRegressor, load
from gbdt_hist.export import to_lightgbm, to_onnx


def rates(n_rows=1000, centre=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3))
    truth = expit(centre + X[:, 0] + np.abs(X[:, 1]))
    return X, expit(logit(truth) + rng.normal(0, 0.3, n_rows)), truth


def test_labels_of_0_and_1_give_the_classifier():
    X, y, _ = rates(centre=-4)
    y = np.random.default_rng(1).random(len(y)) < y
    expected = HistGBClassifier(max_iter=20).fit(X, y).predict_proba(X)[:, 1]
    assert_allclose(HistGBRegressor("cross_entropy", max_iter=20).fit(X, y).predict(X), expected)


def test_it_equals_lightgbm_at_equal_settings():
    X, y, _ = rates()
    X, weights = X.round(), np.linspace(0.5, 1.5, len(y))
    ours = HistGBRegressor("cross_entropy", max_iter=5, max_leaf_nodes=4, l2_regularization=0.0)
    theirs = lightgbm.LGBMRegressor(
        objective="cross_entropy", n_estimators=5, num_leaves=4, n_jobs=1, verbose=-1
    )
    assert_allclose(*(each.fit(X, y, weights).predict(X) for each in (ours, theirs)), rtol=1e-5)


@pytest.mark.parametrize("centre", [0, -12, 10])
def test_the_defaults_learn_rates_of_any_size(centre):
    X, y, truth = rates(2000, centre)
    model = HistGBRegressor("cross_entropy").fit(X[:1000], y[:1000])
    assert np.median(np.abs(logit(model.predict(X[1000:])) - logit(truth[1000:]))) < 0.2


def test_the_score_is_the_cross_entropy_and_an_offset_is_in_log_odds():
    X, y, _ = rates()
    given = {"offset": X[:, 0], "X_val": X, "y_val": y, "offset_val": X[:, 0]}
    model = HistGBRegressor("cross_entropy", max_iter=3).fit(X, y, **given)
    stage = model.predict(X, offset=X[:, 0])
    assert_allclose(model.validation_score_[-1], np.mean(xlogy(y, stage) + xlogy(1 - y, 1 - stage)))
    assert_allclose(stage.mean(), y.mean(), atol=0.002)


@pytest.mark.parametrize("n_targets", [1, 2])
def test_files_and_exports_keep_the_link(n_targets, tmp_path):
    X, y, _ = rates()
    y = y if n_targets == 1 else np.c_[y, y**2]
    model = HistGBRegressor("cross_entropy", max_iter=5).fit(X, y)
    model.save(tmp_path / "model")
    session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString())
    assert_allclose(load(tmp_path / "model").predict(X), model.predict(X), rtol=0)
    assert_allclose(lightgbm.Booster(model_str=to_lightgbm(model)).predict(X), model.predict(X))
    assert_allclose(session.run(None, {"X": X})[0], model.predict(X))


def test_targets_at_and_beyond_the_ends():
    X, y, _ = rates()
    for end in 0, 1:
        model = HistGBRegressor("cross_entropy", max_iter=2).fit(X, np.full(len(X), end))
        assert_allclose(model.predict(X), end, atol=1e-12)
    with pytest.raises(ValueError, match="requires y from 0 to 1"):
        model.fit(X, 100 * y)
    with pytest.raises(ValueError, match="requires y_val from 0 to 1"):
        model.fit(X, y, X_val=X, y_val=-y)
