"""A rough model of prediction time. It chooses the kernel and the threads, never the result.

No single row threshold would do: traversal is faster up to 1 row for a large forest, and for any
number of rows for a few trees over many features.
"""

import sys
from dataclasses import dataclass

import numpy as np

from .._core.predict.deep_traversal import MAX_BATCH_SPLITS

# All are nanoseconds on one core of a recent x86-64 processor. Their ratios matter most.
# Traversal, per row: for each split that the row passes, and for each tree.
_TRAVERSAL_SPLIT, _TRAVERSAL_TREE = 2.2, 2.5
# Batch prediction, however few the rows: once, and for each split, tree and used feature.
_BLOCK, _BLOCK_SPLIT, _BLOCK_TREE, _BLOCK_FEATURE = 1500, 0.6, 6, 25
# Batch prediction, per row: for each split, tree and used feature.
_ROW_SPLIT, _ROW_TREE, _ROW_FEATURE = 0.008, 0.4, 0.8
# Deep traversal, per row: for each split that the row passes.
_DEEP_SPLIT = 1.5
# Either kernel, per row: for each term of a linear leaf, or further value of a vector.
_ADDEND = 0.3
# Reading input into a table and starting a job, which a DirectPredictor skips.
_SET_UP = 1500


@dataclass(frozen=True)
class Costs:
    #: The time of a row in a large batch.
    row_nanoseconds: float
    #: Up to this many rows, traversal is faster than batch prediction.
    max_traversed_rows: int
    max_traversed_sparse_rows: int
    max_direct_rows: int


def estimate_costs(
    splits: np.ndarray, split_offsets: np.ndarray, n_features: int, n_addends: float
) -> Costs:
    """For a forest that uses `n_features`, on rows like those that it was fitted on."""
    sizes = np.diff(split_offsets)
    roots, counts = split_offsets[:-1].repeat(sizes), splits["count"] + 1.0
    shares = counts / counts[roots]  # per split, of the rows that pass it
    is_deep = np.arange(len(splits)) - roots >= MAX_BATCH_SPLITS
    n_trees, n_batched = len(sizes), len(splits) - int(is_deep.sum())

    traversal = _TRAVERSAL_SPLIT * shares.sum() + _TRAVERSAL_TREE * n_trees
    block = _BLOCK + _BLOCK_SPLIT * n_batched + _BLOCK_TREE * n_trees + _BLOCK_FEATURE * n_features
    # Batch prediction bins only the values that a sparse matrix stores.
    sparse = _ROW_SPLIT * n_batched + _ROW_TREE * n_trees + _DEEP_SPLIT * shares[is_deep].sum()
    dense = sparse + _ROW_FEATURE * n_features
    return Costs(
        row_nanoseconds=1 + float(min(traversal, dense)) + _ADDEND * n_addends,
        max_traversed_rows=_break_even(block, traversal - dense),
        max_traversed_sparse_rows=_break_even(block, traversal - sparse),
        max_direct_rows=_break_even(block + _SET_UP, traversal - dense),
    )


def _break_even(fixed_cost: float, saving_per_row: float) -> int:
    return max(1, int(fixed_cost / saving_per_row)) if saving_per_row > 0 else sys.maxsize
