"""Each loss against its definition, and its derivatives against differences."""

import numpy as np
import pytest
from scipy.special import huber, log_softmax

from gbdt_hist._core.common.threads import Team
from gbdt_hist._core.objective.gradients import Gradients
from gbdt_hist._input.table import Table
from gbdt_hist._training.classification import BinaryLogLoss, MulticlassLogLoss
from gbdt_hist._training.regression import Huber, Pinball, SquaredError, Tweedie
from gbdt_hist._training.rows import Rows

N_ROWS = 700
RNG = np.random.default_rng(0)
WEIGHTS = RNG.uniform(0.5, 2, N_ROWS)
POSITIVE = RNG.gamma(2, size=(2, N_ROWS))
POSITIVE /= np.average(POSITIVE, weights=WEIGHTS, axis=1)[:, None]
LABELS = RNG.integers(3, size=(1, N_ROWS), dtype=np.int32)
QUANTILES = np.array([0.2, 0.9])

# The loss, its targets, and its value by output and row.
LOSSES = {
    "squared": (SquaredError(), POSITIVE, lambda y, s: (y - s) ** 2 / 2),
    "huber": (Huber(0.8), POSITIVE, lambda y, s: huber(0.8, y - s)),
    "absolute": (Pinball(np.full(2, 0.5), factor=2.0), POSITIVE, lambda y, s: np.abs(y - s)),
    "quantiles": (
        Pinball(QUANTILES, "sorted"),
        POSITIVE[:1],
        lambda y, s: (y - s) * (QUANTILES[:, None] - (y < s)),
    ),
    "poisson": (Tweedie("poisson", 1.0), POSITIVE, lambda y, s: np.exp(s) - y * s),
    "gamma": (Tweedie("gamma", 2.0), POSITIVE, lambda y, s: s + y * np.exp(-s)),
    "tweedie": (
        Tweedie("tweedie", 1.3),
        POSITIVE,
        lambda y, s: np.exp(0.7 * s) / 0.7 + y * np.exp(-0.3 * s) / 0.3,
    ),
    "binary": (BinaryLogLoss(), LABELS % 2, lambda y, s: np.logaddexp(0, s) - y * s),
    "multiclass": (
        MulticlassLogLoss(3),
        LABELS,
        lambda y, s: -log_softmax(s, axis=0) * (y == np.arange(3)[:, None]),
    ),
}


def prepare(name, offset=None):
    loss, y, definition = LOSSES[name]
    rows = Rows(table=Table(N_ROWS, np.empty(0)), y=y, weights=WEIGHTS, offset=offset)
    loss.adapt(rows)
    scores = np.random.default_rng(1).normal(size=(loss.n_outputs(y), N_ROWS))
    return loss, rows, scores, lambda at: definition(y, at).sum(axis=0) * WEIGHTS


@pytest.mark.parametrize("name", LOSSES)
def test_mean_loss(name):
    loss, rows, scores, by_row = prepare(name)
    expected = by_row(scores).sum() / WEIGHTS.sum() / len(rows.y)
    assert -loss.scorer(rows, scores, Team(1))() == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("name", LOSSES)
def test_derivatives(name):
    loss, rows, scores, by_row = prepare(name)
    team, derivatives = Team(1), loss.derivatives(rows, scores)
    gradients = Gradients(derivatives, N_ROWS, WEIGHTS, loss.unit_hessian, team)
    derivatives.start_round(team)
    for output, step in enumerate(1e-4 * np.eye(len(scores))[:, :, None]):
        gradients.compute(output)
        gradient, hessian = gradients.arrays()
        below, at, above = by_row(scores - step), by_row(scores), by_row(scores + step)
        tilt = 1 / 63 if isinstance(loss, Pinball) else 0
        np.testing.assert_allclose(gradient, (above - below) / 2e-4, rtol=tilt, atol=1e-4)
        expected = WEIGHTS if loss.unit_hessian else (above - 2 * at + below) / 1e-8
        np.testing.assert_allclose(hessian, expected, atol=1e-4)


@pytest.mark.parametrize("name", [name for name in LOSSES if name != "huber"])
@pytest.mark.parametrize("has_offset", [False, True])
def test_base_score_is_the_best_constant(name, has_offset):
    offset = np.random.default_rng(2).normal(1, size=(N_ROWS, 1)) if has_offset else None
    loss, rows, _, by_row = prepare(name, offset)
    scores = rows.initial_scores(loss.base_score(rows, Team(1)))
    # With offsets, the classes get one sweep, which the trees finish.
    size = 0.3 if name == "multiclass" and has_offset else 1e-3
    for step in size * np.eye(len(scores))[:, :, None]:
        assert by_row(scores).sum() <= min(by_row(scores + step).sum(), by_row(scores - step).sum())
