"""Bin edges of numeric features, from a sample of the rows."""

import numpy as np

from .._core.binning import find_edges, sample_rows
from .._core.reader import Reader
from .._core.threads import Team
from .table import Table

#: About 400 rows for each of 255 bins.
SAMPLE_ROWS = 100_000
# Values that one thread holds at a time: few enough to stay in its cache.
_VALUES_PER_TASK = 800_000
# A weight of 1, as an integer that all small whole numbers divide: such weights then give the very
# edges that repeated rows would.
_UNIT_MASS = 2 * 720_720
# Else a few huge weights would take all the bins from the other rows.
_MAX_WEIGHT = 256


def learn_edges(
    table: Table, features: np.ndarray, weights: np.ndarray | None, max_bins: int, team: Team
) -> list[np.ndarray]:
    """Per feature, the largest value of each bin; empty if the feature cannot split."""
    if table.n_rows <= SAMPLE_ROWS:
        return _edges_of_rows(table, features, weights, max_bins, team)
    rows = sample_rows(table.n_rows, SAMPLE_ROWS / table.n_rows)
    sampled_weights = None if weights is None else weights[rows]
    edges = _edges_of_rows(table.take(rows), features, sampled_weights, max_bins, team)
    # A rare flag may be constant in the sample.
    unusable = [index for index, found in enumerate(edges) if len(found) == 0]
    for index, found in zip(
        unusable, _edges_of_rows(table, features[unusable], weights, max_bins, team), strict=True
    ):
        edges[index] = found
    return edges


def midway(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Thresholds that `below` does not exceed and `above` does, infinities included."""
    with np.errstate(invalid="ignore"):
        return np.fmax(below, np.minimum(below / 2 + above / 2, np.nextafter(above, -np.inf)))


def _edges_of_rows(
    table: Table, features: np.ndarray, weights: np.ndarray | None, max_bins: int, team: Team
) -> list[np.ndarray]:
    if len(features) == 0:
        return []
    masses = None
    if weights is not None:
        masses = np.rint(np.minimum(weights, _MAX_WEIGHT) * _UNIT_MASS).astype(np.int64).clip(1)

    def edges_of(group: np.ndarray) -> list[np.ndarray]:
        return [_edges(values, masses, max_bins) for values in Reader(table, group).read()]

    n_groups = -(-len(features) * table.n_rows // (_VALUES_PER_TASK * team.size)) * team.size
    groups = np.array_split(features, min(n_groups, len(features)))
    return [edges for found in team.map(edges_of, groups) for edges in found]


def _edges(values: np.ndarray, masses: np.ndarray | None, max_bins: int) -> np.ndarray:
    if masses is None:
        values.sort()
    else:
        order = values.argsort()
        values, masses = values[order], masses[order]
    n_present = values.searchsorted(np.nan)
    edges = find_edges(values[:n_present], masses, max_bins)
    is_constant = len(edges) == 1 and n_present == len(values)
    return edges[:0] if is_constant else edges
