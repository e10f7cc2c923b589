"""The built-in scores against scikit-learn's own scorers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import get_scorer

from gbdt_hist import HistGBClassifier, HistGBRegressor
from gbdt_hist._core.objective.metrics import descending_order
from gbdt_hist._estimators.scoring import UserScorer
from tests.cluster.threads import fit_on_threads
from tests.releases import needs

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3))
SIGNAL = X[:, :2] + RNG.normal(size=(400, 2))
CLASSES = np.digitize(SIGNAL[:, 0], [-0.5, 1, 2.5])
WEIGHTS = {"none": None, "whole": RNG.integers(0, 3, 400) * 1.0, "any": RNG.lognormal(size=400)}

RATIOS = ["f1", "precision", "recall", "jaccard"]
AVERAGES = [f"{name}_{how}" for name in RATIOS for how in ("micro", "macro", "weighted")]
OF_LABELS = [*AVERAGES, "accuracy", "average_precision"]
OF_COUNTS = [*AVERAGES, "accuracy", "balanced_accuracy", "matthews_corrcoef"]
OF_CLASSES = [*OF_COUNTS, "neg_log_loss", "neg_brier_score", "roc_auc_ovr", "roc_auc_ovr_weighted"]
OF_TARGETS = [
    *(f"neg_{root}mean_squared_{log}error" for root in ("", "root_") for log in ("", "log_")),
    *(f"neg_{name}_error" for name in ("mean_absolute", "median_absolute")),
    "neg_mean_absolute_percentage_error",
    "r2",
    "explained_variance",
    "d2_absolute_error_score",
]
OF_ONE_TARGET = ["neg_max_error", "neg_mean_poisson_deviance", "neg_mean_gamma_deviance"]
CASES = {
    "binary": (CLASSES > 1, [*OF_CLASSES, *RATIOS, "roc_auc", "average_precision"]),
    "first class positive": (1 + (CLASSES > 1), [*RATIOS, "roc_auc", "average_precision"]),
    "classes": (np.array(list("abcd"))[CLASSES], OF_CLASSES),
    "numbered classes": (CLASSES, ["average_precision"]),
    "absent class": (np.r_[9, CLASSES[1:]], OF_COUNTS),
    "labels": ((SIGNAL > 0.5) * 1, [*OF_LABELS, "roc_auc"]),
    "target": (np.exp(SIGNAL[:, 0] / 2), OF_TARGETS + OF_ONE_TARGET),
    "targets": (np.exp(SIGNAL / 2), OF_TARGETS),
}


def arguments(case, weights):
    y, names = CASES[case]
    kind, loss = (HistGBRegressor, "gamma") if "target" in case else (HistGBClassifier, "log_loss")
    # So few leaves give many ties.
    model = kind(loss, max_iter=3, max_leaf_nodes=4, learning_rate=0.5, scoring=names)
    return model, y, (X[200:], y[200:], None if weights is None else weights[200:])


# Earlier releases have no Brier score of several classes, and another weighted median.
@needs("scikit-learn", "1.8")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("case", CASES)
def test_values_are_those_of_scikit_learn(case, weights, monkeypatch):
    monkeypatch.delattr(UserScorer, "__call__")
    model, y, new = arguments(case, WEIGHTS[weights])
    history = model.fit(X[:200], y[:200], eval_sets={"new": new}).history_["new"]
    for name, scores in history.items():
        # Rows of weight zero are dropped, and the largest error takes no weights.
        kept = slice(None) if new[2] is None else new[2] > 0
        weighted = {} if new[2] is None or "max" in name else {"sample_weight": new[2][kept]}
        expected = get_scorer(name)(model, new[0][kept], new[1][kept], **weighted)
        assert_allclose(scores[-1], expected, rtol=1e-11, atol=1e-14, err_msg=name)


@pytest.mark.parametrize("case", ["binary", "classes", "labels", "target"])
def test_a_cluster_gives_the_same_bits(case):
    model, y, new = arguments(case, WEIGHTS["any"])
    on_cluster = fit_on_threads(model.set_params(max_iter=1), X, y, eval_sets={"new": new})
    np.testing.assert_equal(on_cluster.history_, model.fit(X, y, eval_sets={"new": new}).history_)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([-2.5, -0.0, 0.0, 1.0, 1e300]), st.integers(0, 70))))
def test_the_order_tells_apart_the_last_bits(pairs):
    values = np.array([value + steps * np.spacing(value) for value, steps in pairs])
    assert_array_equal(descending_order(values), np.argsort(-values, kind="stable"))


def test_a_logarithm_of_negative_targets_is_refused():
    with pytest.raises(ValueError, match=r"neg_mean_squared_log_error.*above -1"):
        HistGBRegressor(scoring=["neg_mean_squared_log_error"]).fit(X, SIGNAL[:, 0])
