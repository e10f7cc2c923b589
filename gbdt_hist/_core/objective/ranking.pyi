import numpy as np

from ..common.threads import Team

class Ndcg:
    def __init__(
        self,
        relevance: np.ndarray,
        scores: np.ndarray,
        starts: np.ndarray,
        seeds: np.ndarray,
        depth: int,
    ) -> None: ...
    def by_query(self, team: Team) -> np.ndarray: ...

class Lambdas:
    def __init__(
        self, relevance: np.ndarray, scores: np.ndarray, starts: np.ndarray, seeds: np.ndarray
    ) -> None: ...
    def compute(self, team: Team) -> tuple[np.ndarray, np.ndarray]: ...
