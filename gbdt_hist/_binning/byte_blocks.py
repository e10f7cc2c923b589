"""Groups the panels of one-byte codes into blocks, each of which takes one pass over the rows.

A block is as wide as the processor's first-level cache allows. Features of few values share
*joint codes*, so that one update sums several of them; `_core/joint_codes.pyx` takes the sums
apart. Neither changes a histogram.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from .._core.common.threads import Team
from .._core.data.dataset import (
    BLOCK_PANELS,
    BYTE_BINS,
    JOINT_PANELS,
    LANES,
    MEMBER,
    Storage,
    panels_per_block,
)
from .._core.dispatch import processor
from .layout import BlockLayout, Layout

# Workers that divide the blocks must cut them alike, so they assume the smallest usual cache.
_SHARED_CACHE_BYTES = 32 * 1024
# A block's cells may be this many times the cache. On a Zen 5, 64 kB in its 48 kB was up to 3%
# faster than two smaller blocks.
_CACHE_LOAD = 1.35
# Two features with up to this many bins fit one byte.
_MAX_JOINT_BINS = 16
# Taking joint sums apart costs as much as a few hundred rows, which most leaves must outweigh.
_MIN_JOINT_ROWS = 20_000
# One panel saves too few updates to pay for a pass of its own. Three panels of binary features save
# 40% of a fit.
_MIN_JOINT_PANELS = 2


def cut_byte_block(layout: Layout, n_rows: int, n_sharers: int) -> Layout:
    """Cut the one block of all byte columns. `n_sharers` workers get even shares of the parts."""
    if not layout.blocks_of(Storage.BYTES):
        return layout
    whole, *others = layout.blocks
    panels = layout.panels[: whole.n_panels]
    lengths = panels["n_slots"] // LANES
    cache_bytes = processor.L1_BYTES if n_sharers == 1 else _SHARED_CACHE_BYTES
    n_fitting = int(_CACHE_LOAD * cache_bytes / (8 * panels["n_slots"].max()))
    max_panels = min(max(n_fitting, 1), BLOCK_PANELS)
    is_joint = (lengths <= _MAX_JOINT_BINS) & (n_rows >= _MIN_JOINT_ROWS)
    is_joint &= panels["n_features"] == LANES  # neither partly empty, nor with a bundle
    is_joint &= is_joint.sum() >= _MIN_JOINT_PANELS
    blocks = []
    for has_joints, run in groupby(range(len(panels)), is_joint.tolist().__getitem__):
        indices = list(run)
        most = JOINT_PANELS * _features_per_byte(lengths[indices[0]]) if has_joints else max_panels
        size = panels_per_block(len(indices), most, n_sharers)
        for first in indices[::size]:
            own = panels[first : min(first + size, indices[-1] + 1)]
            n_columns = min(len(own) * LANES, whole.n_columns - first * LANES)
            place = first, len(own), int(own["first_slot"][0]), int(own["n_slots"].sum())
            members = _join(layout.features[first * LANES :][:n_columns]) if has_joints else None
            blocks.append(BlockLayout(Storage.BYTES, n_columns, *place, members))
    return replace(layout, blocks=blocks + others, max_block_panels=max_panels)


def joint_codes(members: np.ndarray, columns: np.ndarray, team: Team) -> np.ndarray:
    """A block's joint columns, from the columns of its features."""
    joint = np.zeros((members["column"][-1] + 1, columns.shape[1]), np.uint8)

    def fill(index: int) -> None:
        for member in np.flatnonzero(members["column"] == index):
            joint[index] += columns[member] * np.uint8(members["factor"][member])

    team.map(fill, range(len(joint)))
    return joint


def _features_per_byte(n_bins: int) -> int:
    return max(count for count in range(1, 9) if int(n_bins) ** count <= BYTE_BINS)


def _join(features: np.ndarray) -> np.ndarray:
    members = np.zeros(len(features), MEMBER)
    members["n_bins"] = features["n_bins"]
    members["first_slot"] = features["first_slot"] - features["first_slot"][0]
    members["column"], members["factor"] = zip(*_fill_bytes(features["n_bins"]), strict=True)
    return members


def _fill_bytes(all_n_bins: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each feature's joint column, and the product of the bins of those before it there."""
    column, factor = 0, 1
    for n_bins in all_n_bins.tolist():
        if factor * n_bins > BYTE_BINS:
            column, factor = column + 1, 1
        yield column, factor
        factor *= n_bins
