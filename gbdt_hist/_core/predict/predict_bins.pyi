import numpy as np

from ..bin_mapping import BinMapper

FEATURE_COLUMNS: np.dtype
BYTE_TEST: np.dtype

def lay_out_numeric_splits(
    splits: np.ndarray, positions: np.ndarray, tests: np.ndarray, features: np.ndarray
) -> BinMapper: ...

class RowBinner:
    def __init__(
        self,
        features: np.ndarray,
        mapper: BinMapper,
        bitset_starts: np.ndarray,
        words: np.ndarray,
        ranks: np.ndarray,
        rankings: np.ndarray,
        n_columns: int,
    ) -> None: ...
