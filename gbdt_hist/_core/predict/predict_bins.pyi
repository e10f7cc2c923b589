import numpy as np

from ..bin_mapping import BinMapper

CODING: np.dtype
TEST: np.dtype

def plan_numbers(
    splits: np.ndarray, slots: np.ndarray, tests: np.ndarray, codings: np.ndarray
) -> BinMapper: ...

class RowCoder:
    def __init__(
        self,
        codings: np.ndarray,
        ladders: BinMapper,
        records: np.ndarray,
        words: np.ndarray,
        ranks: np.ndarray,
        rankings: np.ndarray,
        n_columns: int,
    ) -> None: ...
