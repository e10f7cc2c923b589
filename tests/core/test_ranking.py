from itertools import combinations, pairwise

import numpy as np
from scipy.special import expit
from sklearn.metrics import ndcg_score

from gbdt_hist._core.common.threads import Team
from gbdt_hist._core.objective.ranking import Lambdas, Ndcg

STARTS = np.cumsum([0, 2, 1, 5, 31, 32, 33, 90])


def slow_lambdas(relevance, scores, top=32):
    discounts = np.where(np.arange(len(scores)) < top, 1 / np.log2(np.arange(len(scores)) + 2), 0)
    gains, discount = 2**relevance - 1, discounts[(-scores).argsort().argsort()]
    gradient, hessian, pull = np.zeros(len(scores)), np.zeros(len(scores)), 0
    for pair in combinations(range(len(scores)), 2):
        worse, better = sorted(pair, key=gains.__getitem__)
        change = (gains[better] - gains[worse]) * abs(discount[better] - discount[worse])
        if change:
            weight = change / (np.sort(gains)[::-1] @ discounts)
            weight /= 0.01 + abs(scores[better] - scores[worse])
            wrong = expit(scores[worse] - scores[better])
            gradient[[worse, better]] += weight * wrong, -weight * wrong
            hessian[[worse, better]] += weight * wrong * (1 - wrong)
            pull += 2 * weight * wrong
    return np.array([gradient, hessian]) * (np.log2(1 + pull) / pull if pull else 0)


def test_lambdas_equal_the_sum_over_pairs():
    rng = np.random.default_rng(0)
    relevance, scores = rng.integers(4, size=STARTS[-1]) * 1.0, rng.normal(size=STARTS[-1])
    with Team(2) as team:
        found = Lambdas(relevance, scores, STARTS, STARTS).compute(team)
    expected = np.hstack([slow_lambdas(relevance[a:b], scores[a:b]) for a, b in pairwise(STARTS)])
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_lambdas_stay_finite_far_from_the_best_score():
    with Team(1) as team:
        scores = np.array([2000.0, 0, -1, -3000])
        gradient, hessian = Lambdas(np.arange(4.0), scores, *[np.array([0, 4])] * 2).compute(team)
    assert gradient[0] > 0 > gradient[3]
    assert np.isfinite(hessian).all()


def test_ndcg_equals_that_of_scikit_learn_with_ties():
    rng = np.random.default_rng(1)
    relevance, scores = rng.integers(4, size=STARTS[-1]) * 1.0, rng.normal(size=STARTS[-1]).round(1)
    relevance[:2] = 0
    with Team(1) as team:
        found = Ndcg(relevance, scores, STARTS, STARTS, 10).by_query(team)
    rest = [
        ndcg_score([2 ** relevance[a:b] - 1], [scores[a:b]], k=10) for a, b in pairwise(STARTS[2:])
    ]
    np.testing.assert_allclose(found, [1, 1, *rest], rtol=1e-12)
