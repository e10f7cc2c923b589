"""What a prediction roughly takes, which decides its kernel and its threads but not its result.

The figures are nanoseconds on one core of a recent processor. Only their ratios matter much.
"""

import sys
from dataclasses import dataclass

import numpy as np

from .._core.predict.deep_traversal import MAX_REPLAYED

# A row's step down a tree, and its start and end.
_WALK_STEP, _WALK_TREE = 2.2, 2.5
# What a replay takes for any few rows.
_BLOCK, _BLOCK_SPLIT, _BLOCK_TREE, _BLOCK_FEATURE = 1500, 0.6, 6, 25
# And for each further row, with the steps that it walks in the tails of large trees.
_ROW_SPLIT, _ROW_TREE, _ROW_FEATURE, _TAIL_STEP = 0.008, 0.4, 0.8, 1.5
# The set-up of a batch, which the shortcut for a few plain rows spares.
_BATCH = 1500


@dataclass(frozen=True)
class Costs:
    #: Of a row in a large batch.
    row: float
    #: Up to so many rows are walked sooner than replayed.
    most_walked: int
    most_sparse_walked: int
    most_by_shortcut: int


def estimate_costs(splits: np.ndarray, split_offsets: np.ndarray, n_features: int) -> Costs:
    """For a forest that uses `n_features`, on rows like those that it was fitted on."""
    sizes = np.diff(split_offsets)
    roots, counts = split_offsets[:-1].repeat(sizes), splits["count"] + 1.0
    shares = counts / counts[roots]
    is_replayed = np.arange(len(splits)) - roots < MAX_REPLAYED
    n_trees, n_replayed = len(sizes), int(is_replayed.sum())

    walked = _WALK_STEP * shares.sum() + _WALK_TREE * n_trees
    block = _BLOCK + _BLOCK_SPLIT * n_replayed + _BLOCK_TREE * n_trees + _BLOCK_FEATURE * n_features
    # A replay codes only the values that a sparse matrix stores.
    sparse = _ROW_SPLIT * n_replayed + _ROW_TREE * n_trees + _TAIL_STEP * shares[~is_replayed].sum()
    dense = sparse + _ROW_FEATURE * n_features
    return Costs(
        row=1 + float(min(walked, dense)),
        most_walked=_break_even(block, walked - dense),
        most_sparse_walked=_break_even(block, walked - sparse),
        most_by_shortcut=_break_even(block + _BATCH, walked - dense),
    )


def _break_even(outlay: float, saving: float) -> int:
    return max(1, int(outlay / saving)) if saving > 0 else sys.maxsize
