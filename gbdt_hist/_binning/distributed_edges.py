"""Bin edges of values that lie on several workers. Each worker finds those of some features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._core.common.cluster import Cluster
from .._core.data.bin_edges import find_edges
from .._input import ragged

# With this many values a feature, NumPy's sort repays a call for each.
_LONG = 1000


class EdgeRules(NamedTuple):
    """What `find_edges` needs beside the values."""

    n_rows: int
    total_mass: int
    max_bins: int
    #: 0 gives rare features all their bins.
    rows_per_rare_bin: float
    is_sample: bool


class Tally(NamedTuple):
    """The values other than zero of some features, with equal neighbours merged.

    A feature is only read on more than the sample if it is nearly all zero, missing or constant,
    so its tally stays short.
    """

    #: By feature: the length of its tally, its values other than zero, and the NaN among those.
    counts: np.ndarray
    values: np.ndarray
    masses: np.ndarray


def tally(offsets: np.ndarray, values: np.ndarray, masses: np.ndarray | None) -> Tally:
    is_first = np.zeros(len(values) + 1, bool)
    is_first[ragged.run_starts(values.view(np.int64))] = is_first[offsets] = True
    firsts = np.flatnonzero(is_first)
    missing = np.flatnonzero(np.isnan(values))
    counts = np.diff([firsts.searchsorted(offsets), offsets, missing.searchsorted(offsets)])
    summed = firsts if masses is None else np.append(0, masses.cumsum())[firsts]
    return Tally(counts, values[firsts[:-1]], np.diff(summed))


def pool_edges(
    tallies: Sequence[Tally], rules: EdgeRules, cluster: Cluster
) -> list[tuple[np.ndarray, np.ndarray]]:
    """What `find_edges` gives for all workers' values, in pieces."""
    counts, values, masses = map(np.hstack, zip(*tallies, strict=True))
    cuts = np.arange(1, cluster.size) * counts.shape[1] // cluster.size
    value_cuts = ragged.starts(counts[0])[cuts]
    parts = np.split(counts, cuts, 1), np.split(values, value_cuts), np.split(masses, value_cuts)
    return cluster.gather(_edges(cluster.deal(list(map(Tally, *parts))), rules))


def _edges(by_worker: list[Tally], rules: EdgeRules) -> tuple[np.ndarray, np.ndarray]:
    counts = np.sum([each.counts for each in by_worker], axis=0)
    if counts.shape[1] == 0:
        return np.zeros(0), np.zeros((4, 0), np.int32)
    lengths = np.array([each.counts[0] for each in by_worker])
    firsts = ragged.starts(lengths.ravel()).reshape(lengths.shape)
    order = ragged.ranges(firsts.T.ravel(), lengths.T.ravel())
    values = np.concatenate([each.values for each in by_worker])[order]
    masses = np.concatenate([each.masses for each in by_worker])[order]
    offsets = np.append(0, counts[0].cumsum())
    is_long = len(values) > _LONG * counts.shape[1]
    for own in map(slice, offsets[:-1], offsets[1:]) if is_long else ():
        order = values[own].argsort()
        values[own], masses[own] = values[own][order], masses[own][order]
    arguments = *rules, counts[1:].astype(np.int32)
    return find_edges(offsets, values, masses, is_long, *arguments)
