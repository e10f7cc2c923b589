"""Turns a table into the binned dataset that trees are grown on."""

import numpy as np

from .._core.binning import bin_bytes
from .._core.dataset import BYTE_BINS, Dataset, Storage, aligned_zeros
from .._core.reader import Reader
from .._core.threads import Team
from .edges import learn_edges, midway
from .layout import Layout, lay_out
from .table import Table


def bin_table(table: Table, weights: np.ndarray | None, max_bins: int, team: Team) -> Dataset:
    categorical = table.n_levels >= 0
    numeric = np.flatnonzero(~categorical).astype(np.int32)
    edges = dict(zip(numeric, learn_edges(table, numeric, weights, max_bins, team), strict=True))
    n_values = table.n_levels.copy()
    n_values[numeric] = [len(found) for found in edges.values()]
    layout = lay_out(np.where(n_values > 0, n_values + 1, 0), categorical, table.n_rows, team.size)

    thresholds = np.full(layout.features["n_bins"].sum(), np.inf)
    byte_columns, rows = _bin_bytes(table, layout, edges, thresholds, team)
    wide_columns = _code_wide(table, layout)
    blocks = [(codes, None) for codes in rows]
    if len(wide_columns):
        blocks.append((np.ascontiguousarray(wide_columns.T), None))
    entries = np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.uint8)
    return Dataset(table.n_rows, layout, thresholds, blocks, byte_columns, wide_columns, entries)


def _bin_bytes(
    table: Table, layout: Layout, edges: dict, thresholds: np.ndarray, team: Team
) -> tuple[np.ndarray, np.ndarray]:
    features = layout.features[layout.features["storage"] == Storage.BYTES]
    bounds = np.full((len(features), BYTE_BINS), np.inf)
    for row, source in zip(bounds, features["source"], strict=True):
        if source in edges:
            row[1 : len(edges[source])] = edges[source][:-1]
    reader = Reader(table, features["source"].copy())
    categorical = features["categorical"] == 1
    columns, rows, smallest = bin_bytes(reader, bounds, categorical, layout.byte_width, team)
    between = np.where(bounds < np.inf, midway(bounds, np.roll(smallest, -1, axis=1)), np.inf)
    used = np.arange(BYTE_BINS) < features["n_bins"][:, None]
    thresholds[: used.sum()] = between[used]
    return columns, rows


def _code_wide(table: Table, layout: Layout) -> np.ndarray:
    features = layout.features[layout.features["storage"] == Storage.WIDE]
    block = layout.blocks[-1] if len(features) else None
    dtype = np.uint16 if block is None or block.n_slots <= 2**16 else np.uint32
    columns = aligned_zeros((len(features), table.n_rows), dtype)
    for column, feature in zip(columns, features, strict=True):
        codes = Reader(table, np.array([feature["source"]], np.int32)).read()[0]
        column[:] = codes + (1 + feature["first_slot"] - layout.blocks[-1].first_slot)
    return columns
