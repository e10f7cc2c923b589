"""Bin edges of values that lie on several workers.

Each worker receives all workers' values of some features, finds their edges, and shares them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._core.common.cluster import Cluster
from .._core.data.bin_edges import find_edges
from .._input import ragged

# From this many values a feature, NumPy's faster sort repays the cost of a call for each feature.
_MIN_VALUES_FOR_NUMPY_SORT = 1000


class EdgeRules(NamedTuple):
    """What `find_edges` needs beside the values."""

    n_rows: int
    total_weight: int
    max_bins: int
    #: A feature that is rarely non-zero gets a bin for so many non-zeros. 0 sets no such limit.
    rows_per_rare_bin: float
    is_sample: bool


class ValueCounts(NamedTuple):
    """The values other than zero of some features, with equal neighbours merged.

    A feature is only read on more than the sample if it is nearly all zero or missing, or has few
    distinct values, so few values remain.
    """

    #: By feature: its length in `values`, its number of non-zeros, and the NaN among those.
    counts: np.ndarray
    values: np.ndarray
    weights: np.ndarray


def count_values(
    offsets: np.ndarray, values: np.ndarray, weights: np.ndarray | None
) -> ValueCounts:
    is_first = np.zeros(len(values) + 1, bool)
    is_first[ragged.run_starts(values.view(np.int64))] = is_first[offsets] = True
    firsts = np.flatnonzero(is_first)
    missing = np.flatnonzero(np.isnan(values))
    counts = np.diff([firsts.searchsorted(offsets), offsets, missing.searchsorted(offsets)])
    summed = firsts if weights is None else np.append(0, weights.cumsum())[firsts]
    return ValueCounts(counts, values[firsts[:-1]], np.diff(summed))


def find_distributed_edges(
    counted: Sequence[ValueCounts], rules: EdgeRules, cluster: Cluster
) -> list[tuple[np.ndarray, np.ndarray]]:
    """What `find_edges` gives for all workers' values, in pieces."""
    counts, values, weights = map(np.hstack, zip(*counted, strict=True))
    cuts = np.arange(1, cluster.size) * counts.shape[1] // cluster.size
    value_cuts = ragged.starts(counts[0])[cuts]
    parts = np.split(counts, cuts, 1), np.split(values, value_cuts), np.split(weights, value_cuts)
    return cluster.gather(_edges(cluster.all_to_all(list(map(ValueCounts, *parts))), rules))


def _edges(by_worker: list[ValueCounts], rules: EdgeRules) -> tuple[np.ndarray, np.ndarray]:
    counts = np.sum([each.counts for each in by_worker], axis=0)
    if counts.shape[1] == 0:
        return np.zeros(0), np.zeros((4, 0), np.int32)
    lengths = np.array([each.counts[0] for each in by_worker])
    firsts = ragged.starts(lengths.ravel()).reshape(lengths.shape)
    order = ragged.ranges(firsts.T.ravel(), lengths.T.ravel())
    values = np.concatenate([each.values for each in by_worker])[order]
    weights = np.concatenate([each.weights for each in by_worker])[order]
    offsets = np.append(0, counts[0].cumsum())
    is_long = len(values) > _MIN_VALUES_FOR_NUMPY_SORT * counts.shape[1]
    for own in map(slice, offsets[:-1], offsets[1:]) if is_long else ():
        order = values[own].argsort()
        values[own], weights[own] = values[own][order], weights[own][order]
    arguments = *rules, counts[1:].astype(np.int32)
    return find_edges(offsets, values, weights, is_long, *arguments)
