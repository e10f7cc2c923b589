import numpy as np

def find_bundles(
    offsets: np.ndarray, rows: np.ndarray, order: np.ndarray, n_rows: int, budget: int
) -> np.ndarray: ...
def find_colliding(
    offsets: np.ndarray, rows: np.ndarray, bundles: np.ndarray, n_rows: int
) -> np.ndarray: ...
