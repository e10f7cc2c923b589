import numpy as np

from ..bin_mapping import BinMapper
from ..common.threads import Team
from .reader import Reader

def bin_dense(
    reader: Reader,
    features: np.ndarray,
    mapper: BinMapper,
    codes: np.ndarray,
    byte_columns: np.ndarray,
    wide_columns: np.ndarray,
    team: Team,
) -> np.ndarray: ...
def row_major(columns: np.ndarray, rows: np.ndarray, team: Team) -> None: ...
