from typing import NamedTuple

import numpy as np

SPLIT: np.dtype
LEAF: np.dtype
TERM: np.dtype
LISTED: int
RANKED: int
NO_RANKS: np.ndarray
NO_TERMS: np.ndarray
MAX_SUM_OF_TERMS: float

class Tree(NamedTuple):
    splits: np.ndarray
    leaves: np.ndarray
    levels: np.ndarray
    ranks: np.ndarray = ...
    vectors: np.ndarray | None = ...
    terms: np.ndarray = ...

def sends_left(tree: Tree, index: int, values: np.ndarray) -> np.ndarray: ...
def divided_leaves(splits: np.ndarray, split_offsets: np.ndarray) -> np.ndarray: ...
def sums_below(
    splits: np.ndarray, split_offsets: np.ndarray, per_leaf: np.ndarray
) -> np.ndarray: ...
def totals_by_column(
    splits: np.ndarray, owners: np.ndarray, n_columns: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
