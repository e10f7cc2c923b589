"""LambdaMART, and the NDCG that judges it."""

from collections.abc import Callable

import numpy as np

from .._core.losses import Derivatives, Stored
from .._core.ranking import Lambdas, Ndcg
from .._core.sums import exact_sum
from .._core.threads import Team
from .losses import Loss
from .rows import Rows, run_starts

NDCG_DEPTH = 10
#: A row's gain is 2**relevance - 1.
MAX_RELEVANCE = 31


class LambdaRank(Loss):
    growth = 2.0  # Both rows of a pair step.

    def check_targets(self, y: np.ndarray, name: str) -> None:
        if y.min() < 0 or y.max() > MAX_RELEVANCE:
            raise ValueError(
                f"{name} must hold grades of relevance from 0 to {MAX_RELEVANCE}, "
                f"but runs from {y.min()} to {y.max()}."
            )

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        return np.zeros(1)

    def derivatives(self, rows: Rows, scores: np.ndarray) -> Derivatives:
        assert rows.queries is not None
        return _Derivatives(Lambdas(rows.y[0], scores[0], run_starts(rows.queries)))

    def scorer(self, rows: Rows, scores: np.ndarray, team: Team) -> Callable[[], float]:
        assert rows.queries is not None
        return ndcg_scorer(rows.y[0], scores[0], rows.queries, rows.weights, team)


def ndcg_scorer(
    relevance: np.ndarray,
    scores: np.ndarray,
    queries: np.ndarray,
    weights: np.ndarray | None,
    team: Team,
) -> Callable[[], float]:
    """Gives the mean NDCG of tidy rows. A query's weight is the mean of its rows' weights."""
    starts = run_starts(queries)
    ndcg = Ndcg(relevance, scores, starts, NDCG_DEPTH)
    by_query = np.ones(len(starts) - 1)
    if weights is not None:
        by_query = np.add.reduceat(weights, starts[:-1]) / np.diff(starts)
    return lambda: exact_sum(ndcg.by_query(team) * by_query) / exact_sum(by_query)


class _Derivatives(Stored):
    def __init__(self, lambdas: Lambdas) -> None:
        self._lambdas = lambdas

    def start_round(self, team: Team) -> None:
        gradient, hessian = self._lambdas.compute(team)
        self.store(gradient[None], hessian[None])
