"""Where each bin is stored, and where it lies in a histogram. See dataset.pxd for the structs.

A histogram has four regions: the byte columns, the wide columns, the sparse features, and the
features of bundles, whose cells are copied there from their column's.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core.dataset import BLOCK_FEATURES, BYTE_BINS, LANES, PANEL, Storage
from . import ragged

# On so few rows, merging one histogram per thread costs more than dividing the features does.
_FEW_ROWS = 50_000
_BUNDLED = max(Storage) + 1

# A column, or a feature without a column of its own. The region is a storage, or _BUNDLED.
_LANE = np.dtype([(name, np.int64) for name in ("region", "length", "feature", "slot")])


class Block(NamedTuple):
    """Columns that are stored together row by row, with their cells in one range of slots."""

    storage: Storage
    n_columns: int
    first_panel: int
    n_panels: int
    first_slot: int
    n_slots: int


@dataclass(frozen=True)
class Layout:
    n_columns: int  # of the user's table
    n_bundles: int
    #: The features that can split, in the order of their panels.
    features: np.ndarray
    panels: np.ndarray
    blocks: list[Block]
    codes: np.ndarray
    origins: np.ndarray
    n_slots: int
    n_summed_slots: int
    #: Whether threads can share the work by blocks alone.
    blocks_divide_evenly: bool

    @property
    def largest_block(self) -> int:
        """Its slots."""
        return max((block.n_slots for block in self.blocks), default=0)

    def count_columns(self, storage: Storage) -> int:
        return sum(block.n_columns for block in self.blocks if block.storage == storage)

    def block_of(self, storage: Storage) -> Block | None:
        return next((block for block in self.blocks if block.storage == storage), None)

    def deal_panels(self, n_workers: int) -> np.ndarray:
        """The worker that scans each panel, in even shares, or -1 if it has no feature."""
        sizes = self.panels["n_slots"] * (self.panels["n_features"] > 0)
        middles = np.cumsum(sizes) - sizes // 2 - 1
        return np.where(sizes > 0, middles * n_workers // max(sizes.sum(), 1), -1)

    def slots_of(self, features: np.ndarray) -> np.ndarray:
        return slots_of_bins(self.features[features])

    def summed_slots(self, panels: np.ndarray) -> np.ndarray:
        """The slots that a pass over the rows fills for the panels of this mask."""
        slots = self.slots_of(panels.repeat(self.panels["n_features"]))
        is_copied = slots >= self.n_summed_slots
        slots[is_copied] = self.origins[slots[is_copied] - self.n_summed_slots]
        return np.sort(slots[slots < self.n_summed_slots])


def lay_out(
    features: np.ndarray,
    bundles: np.ndarray,
    stored: np.ndarray,
    shape: tuple[int, int],
    size: int,
    n_sharers: int | None,
) -> Layout:
    """Place features, each in a bundle, for a table of this shape and a team of this size.

    The features come with their source, bins and zero bin, and SPARSE storage where it applies.
    `stored` tells for each bin whether it needs a code. On a cluster, `n_sharers` workers divide
    the blocks, and the slots do not depend on any worker's team.
    """
    is_sparse = features["storage"] == Storage.SPARSE
    is_bundled = (features["zero_bin"] > 0) & ~is_sparse
    # Columns are numbered in the order of `bundles`; a sparse feature has its entries to itself.
    _, column_of = np.unique(bundles[~is_sparse], return_inverse=True)
    owner = np.empty(len(features), np.int64)
    owner[~is_sparse] = column_of
    owner[is_sparse] = column_of.max(initial=-1) + 1 + np.arange(is_sparse.sum())
    codes, n_codes = _number_codes(features, owner, stored)

    lanes = np.zeros(len(n_codes) + is_bundled.sum(), _LANE)
    own_lane = owner.copy()
    own_lane[is_bundled] = np.arange(len(n_codes), len(lanes))
    lanes["feature"] = -1
    lanes["length"][: len(n_codes)] = n_codes
    lanes["feature"][own_lane] = np.arange(len(features))
    lanes["length"][own_lane] = features["n_bins"]
    lanes["region"] = np.where(lanes["length"] > BYTE_BINS, Storage.WIDE, Storage.BYTES)
    lanes["region"][own_lane[is_sparse]] = Storage.SPARSE
    lanes["region"][own_lane[is_bundled]] = _BUNDLED

    # A panel is as long as its longest lane, so lanes of like length share one.
    order = np.lexsort([-lanes["length"], lanes["feature"] < 0, lanes["region"]])
    place = np.argsort(order)
    lanes = lanes[order]
    n_bytes = int(np.count_nonzero(lanes["region"] == Storage.BYTES))
    width = _byte_width(n_bytes, shape[0], 1 if n_sharers else size, n_sharers or 1)
    panels, blocks = _fill_panels(lanes, width)

    features = features.copy()
    column = lanes[place[owner]]
    features["storage"] = column["region"]
    features["column"] = place[owner] - np.searchsorted(lanes["region"], column["region"])
    features["first_slot"] = lanes["slot"][place[own_lane]]
    features["step"] = _step(lanes[place[own_lane]])
    n_slots, n_summed_slots = panels["n_slots"].sum(), sum(block.n_slots for block in blocks)
    summed_in = column["slot"].repeat(features["n_bins"])
    summed_in += codes * _step(column).repeat(features["n_bins"])
    # A bin that is not stored is copied from a spare slot at the end, which stays empty.
    origins = np.full(n_slots - n_summed_slots, n_slots)
    copied = is_bundled.repeat(features["n_bins"]) & stored
    origins[slots_of_bins(features)[copied] - n_summed_slots] = summed_in[copied]
    for block in blocks:
        if block.storage == Storage.WIDE:
            wide = (features["storage"] == Storage.WIDE).repeat(features["n_bins"]) & stored
            codes[wide] = summed_in[wide] - block.first_slot

    evenly = len(blocks) >= (size if shape[0] <= _FEW_ROWS else 4 * size)
    return Layout(
        n_columns=shape[1],
        n_bundles=len(np.unique(bundles)),
        features=features[lanes["feature"][lanes["feature"] >= 0]],
        panels=panels,
        blocks=blocks,
        codes=codes.astype(np.int32),
        origins=origins,
        n_slots=int(n_slots) + LANES,
        n_summed_slots=n_summed_slots,
        blocks_divide_evenly=evenly and all(block.storage == Storage.BYTES for block in blocks),
    )


def slots_of_bins(features: np.ndarray) -> np.ndarray:
    n_bins = features["n_bins"]
    bins = ragged.ranges(np.zeros_like(n_bins), n_bins)
    return features["first_slot"].repeat(n_bins) + bins * features["step"].repeat(n_bins)


def _number_codes(
    features: np.ndarray, owner: np.ndarray, stored: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's code, counted through its column, and each column's number of codes."""
    # Where zero bins are left out, code 0 stands for all of them.
    n_codes = (np.bincount(owner, features["zero_bin"]) > 0).astype(np.int64)
    owners = owner.repeat(features["n_bins"])[stored]
    n_stored = np.bincount(owners, minlength=len(n_codes))
    codes = np.full(len(stored), -1, np.int64)
    by_owner = np.flatnonzero(stored)[np.argsort(owners, kind="stable")]
    codes[by_owner] = ragged.ranges(n_codes, n_stored)
    return codes, n_codes + n_stored


def _byte_width(n_columns: int, n_rows: int, n_threads: int, n_sharers: int) -> int:
    n_blocks = max(1, -(-n_columns // (BLOCK_FEATURES * n_sharers))) * n_sharers
    if n_rows > _FEW_ROWS:
        return max(1, -(-n_columns // (n_blocks * LANES))) * LANES
    n_blocks = min(-(-n_blocks // n_threads) * n_threads, max(1, -(-n_columns // LANES)))
    return max(1, -(-n_columns // n_blocks))


def _step(lanes: np.ndarray) -> np.ndarray:
    return np.where(lanes["region"] == Storage.WIDE, 1, LANES)


def _fill_panels(lanes: np.ndarray, byte_width: int) -> tuple[np.ndarray, list[Block]]:
    """Put sorted lanes in panels and blocks, and give each lane its slot."""
    index, region, step = np.arange(len(lanes)), lanes["region"], _step(lanes)
    block = np.where(region == Storage.BYTES, index // byte_width, len(lanes) + region)
    in_panel = (index - np.searchsorted(block, block)) % step
    firsts = np.flatnonzero(in_panel == 0)

    panels = np.zeros(len(firsts), PANEL)
    panels["n_features"] = np.add.reduceat(lanes["feature"] >= 0, firsts, dtype=np.int32)
    panels["first_feature"] = ragged.starts(panels["n_features"])
    panels["n_slots"] = -(-np.maximum.reduceat(lanes["length"] * step, firsts) // LANES) * LANES
    panels["first_slot"] = ragged.starts(panels["n_slots"])
    lanes["slot"] = panels["first_slot"][np.cumsum(in_panel == 0) - 1] + in_panel

    blocks = []
    for number in np.unique(block[region != _BUNDLED]):
        first, stop = np.searchsorted(block, [number, number + 1]).tolist()
        first_panel, panel_stop = np.searchsorted(firsts, [first, stop]).tolist()
        n_slots = int(panels["n_slots"][first_panel:panel_stop].sum())
        place = first_panel, panel_stop - first_panel, int(lanes["slot"][first]), n_slots
        blocks.append(Block(Storage(region[first]), stop - first, *place))
    return panels, blocks
