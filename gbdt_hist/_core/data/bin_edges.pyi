import numpy as np

def sample_rows(n_rows: int, share: float, numbers: np.ndarray | None = None) -> np.ndarray: ...
def find_edges(
    offsets: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray | None,
    is_sorted: bool,
    n_rows: int,
    total_weight: int,
    max_bins: int,
    rows_per_rare_bin: float,
    is_sample: bool,
    known: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]: ...
