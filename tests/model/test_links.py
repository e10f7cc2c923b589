import numpy as np
import pytest
from scipy.special import expit, softmax

from gbdt_hist._core.common.threads import Team
from gbdt_hist._core.objective.gradients import Gradients
from gbdt_hist._core.objective.links import logistic_pairs
from gbdt_hist._core.objective.losses import MulticlassLogLoss
from gbdt_hist._model.model import Model

ORACLES = {
    "identity": lambda scores: scores,
    "log": np.exp,
    "logit": expit,
    "softmax": lambda scores: softmax(scores, axis=1),
    "sorted": lambda scores: np.array([sorted(row) for row in scores]),
}


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("link", ORACLES)
def test_links_match_their_definitions_and_keep_the_scores(link, order):
    scores = np.random.default_rng(0).normal(size=(101, 3)) * [1, 10, 100]
    given = scores.copy(order)
    predictions = Model(None, None, link).predictions(given)
    np.testing.assert_allclose(predictions, ORACLES[link](scores), rtol=1e-13)
    np.testing.assert_array_equal(given, scores)


def test_small_probabilities_keep_their_precision_on_both_sides():
    scores = np.array([[-200.0], [0.0], [200.0]])
    np.testing.assert_allclose(logistic_pairs(scores), expit(scores * [-1, 1]), rtol=1e-13)


@pytest.mark.parametrize("n_classes", [1, 3, 100])
def test_softmax_gives_a_row_the_same_bits_alone_and_in_a_batch(n_classes):
    scores = np.random.default_rng(0).normal(size=(150, n_classes)) * 10
    predict = Model(None, None, "softmax").predictions
    np.testing.assert_array_equal([predict(row[None])[0] for row in scores], predict(scores))


@pytest.mark.parametrize("n_classes", [3, 100])
def test_training_and_prediction_agree_on_softmax(n_classes):
    scores, team = np.random.default_rng(0).normal(size=(n_classes, 600)) * 10, Team(1)
    loss = MulticlassLogLoss(np.zeros(600, np.int32), scores)
    loss.start_round(team)
    gradients = Gradients(loss, 600, None, False, team)
    predicted = Model(None, None, "softmax").predictions(scores.T)
    # No row has these labels, so each gradient is the probability.
    for label in range(1, n_classes):
        gradients.compute(label)
        np.testing.assert_allclose(gradients.arrays()[0], predicted[:, label], rtol=1e-15)
