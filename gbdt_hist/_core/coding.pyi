import numpy as np

from .ladders import Ladders

CODING: np.dtype
TEST: np.dtype

def plan_numbers(
    splits: np.ndarray, slots: np.ndarray, tests: np.ndarray, codings: np.ndarray
) -> Ladders: ...

class Coder:
    def __init__(
        self,
        codings: np.ndarray,
        ladders: Ladders,
        records: np.ndarray,
        words: np.ndarray,
        ranks: np.ndarray,
        rankings: np.ndarray,
        n_columns: int,
    ) -> None: ...
