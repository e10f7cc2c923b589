import numpy as np

from .reader import Reader
from .threads import Team

def sample_rows(n_rows: int, share: float) -> np.ndarray: ...
def find_edges(values: np.ndarray, weights: np.ndarray | None, max_bins: int) -> np.ndarray: ...
def bin_bytes(
    reader: Reader, edges: np.ndarray, categorical: np.ndarray, width: int, team: Team
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
