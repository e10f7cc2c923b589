"""LambdaMART, and the NDCG that judges it."""

from collections.abc import Callable

import numpy as np

from .._core.common.exact_sums import exact_sum
from .._core.common.threads import Team
from .._core.objective.losses import Derivatives, Stored
from .._core.objective.ranking import Lambdas, Ndcg
from .losses import Loss
from .queries import Queries
from .rows import Rows

#: The rank at which the reported NDCG is cut off, as is usual.
NDCG_DEPTH = 10
#: A row's gain is 2**relevance - 1, so higher grades would swamp all others.
MAX_RELEVANCE = 31


class LambdaRank(Loss):
    hessian_growth = 2.0  # The scores of both rows of a pair move.
    initial_l2 = 0.1  # A row's hessian is some hundredths of the other losses'.

    def check_targets(self, y: np.ndarray, name: str) -> None:
        if y.min(initial=0) < 0 or y.max(initial=0) > MAX_RELEVANCE:
            raise ValueError(
                f"{name} must hold grades of relevance from 0 to {MAX_RELEVANCE}, "
                f"but runs from {y.min():g} to {y.max():g}. "
                "Convert it to a few grades, with 0 for an irrelevant row."
            )

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        return np.zeros(1)

    def kernel(self, rows: Rows, scores: np.ndarray) -> Derivatives:
        assert rows.queries is not None
        return _Derivatives(rows.y[0], scores[0], Queries(rows.queries, rows.shard))

    def scorer(self, rows: Rows, scores: np.ndarray, team: Team) -> Callable[[], float]:
        assert rows.queries is not None
        queries = Queries(rows.queries, rows.shard)
        return ndcg_scorer(rows.y[0], scores[0], queries, rows.weights, team)


def ndcg_scorer(
    relevance: np.ndarray,
    scores: np.ndarray,
    queries: Queries,
    weights: np.ndarray | None,
    team: Team,
) -> Callable[[], float]:
    """Gives the mean NDCG of rows sorted by query. A query weighs the mean of its rows' weights."""
    starts, collected = queries.starts, queries.collect(scores)
    ndcg = Ndcg(queries.collect(relevance), collected, starts, queries.firsts, NDCG_DEPTH)
    by_query = np.ones(len(starts) - 1)
    if weights is not None:
        by_query = np.add.reduceat(queries.collect(weights), starts[:-1]) / np.diff(starts)
    total_weight = exact_sum(by_query, team.cluster)

    def score() -> float:
        collected[:] = queries.collect(scores)
        return exact_sum(ndcg.by_query(team) * by_query, team.cluster) / total_weight

    return score


class _Derivatives(Stored):
    def __init__(self, relevance: np.ndarray, scores: np.ndarray, queries: Queries) -> None:
        self._scores, self._collected, self._queries = scores, queries.collect(scores), queries
        self._lambdas = Lambdas(
            queries.collect(relevance), self._collected, queries.starts, queries.firsts
        )

    def start_round(self, team: Team) -> None:
        self._collected[:] = self._queries.collect(self._scores)
        gradient, hessian = map(self._queries.hand_back, self._lambdas.compute(team))
        self.store(gradient[None], hessian[None])
