"""Decides the layout of binned data and of histograms. dataset.pxd explains the terms.

1. Each bundle, and each feature outside a bundle, gets a column, and each stored bin gets a code.
2. Each column and each bundled feature gets a lane: one of the LANES positions in a panel.
3. Lanes are sorted by length and grouped into blocks, which threads sum independently.
4. Each block's lanes are packed into panels, which fixes every bin's slot.

The layout changes the speed of a fit, and never its result.
"""

from typing import NamedTuple

import numpy as np

from .._core.data.dataset import BYTE_BINS, LANES, PANEL, Storage
from .._input import ragged
from .layout import BlockLayout, Layout, slots_of_bins

# A thread that takes a share of the sparse rows must clear and merge a histogram of its own. That
# pays once the thread adds this many entries for each slot.
_ENTRIES_PER_SLOT = 40
# A block of sparse features takes a pass over the rows, which pays from this many entries a row.
_MIN_ENTRIES_PER_ROW = 4
# Slots in a block of wide columns, unless one column has more. Their codes then fit two bytes, and
# their cells the second-level cache. A quarter as many or four times as many were 6 to 30% slower.
_MAX_WIDE_SLOTS = 2**14
# The region of the bundled features, after those of the storages.
_BUNDLED = max(Storage) + 1

# A column, or a feature without a column of its own. The region is a storage, or _BUNDLED.
_LANE = np.dtype([(name, np.int64) for name in ("region", "length", "feature", "block", "slot")])


class Workload(NamedTuple):
    """The size of a table on all workers together, and how many threads and workers share it."""

    n_rows: int
    n_columns: int
    #: The non-zeros of the SPARSE features.
    n_entries: int
    n_threads: int
    #: On a cluster, how many workers divide the blocks. Slots then depend on no worker's threads.
    n_sharers: int | None


def lay_out(
    features: np.ndarray, bundles: np.ndarray, stored: np.ndarray, work: Workload
) -> Layout:
    """Place features, each in a bundle. `stored` tells for each bin whether it needs a code.

    The features come with their source, bins and zero bin, and SPARSE storage where it applies.
    """
    column_of = _number_columns(features, bundles)
    codes, n_codes = _number_codes(features, column_of, stored)
    lanes, lane_of = _make_lanes(features, column_of, n_codes)
    order = _sort_into_blocks(lanes, work)
    lanes, place = lanes[order], np.argsort(order)
    panels = _fill_panels(lanes, features)
    blocks = _list_blocks(lanes, panels)

    columns, own_lanes = lanes[place[column_of]], lanes[place[lane_of]]
    features = features.copy()
    features["storage"] = columns["region"]
    features["column"] = place[column_of] - np.searchsorted(lanes["region"], columns["region"])
    features["first_slot"], features["slot_stride"] = own_lanes["slot"], _slot_stride(own_lanes)
    n_slots, n_summed_slots = int(panels["n_slots"].sum()), sum(each.n_slots for each in blocks)
    origins = _find_origins(features, columns, codes, range(n_summed_slots, n_slots))
    _code_wide_by_slot(features, columns, codes, blocks)
    return Layout(
        n_columns=work.n_columns,
        n_bundles=int(np.count_nonzero(np.bincount(bundles))),
        features=features[lanes["feature"][lanes["feature"] >= 0]],
        panels=panels,
        blocks=blocks,
        codes=codes,
        origins=origins,
        n_slots=n_slots + LANES,
        n_summed_slots=n_summed_slots,
    )


def _number_columns(features: np.ndarray, bundles: np.ndarray) -> np.ndarray:
    """Each feature's column, in the order of `bundles`. A sparse feature has one to itself."""
    alone = bundles.max(initial=0) + 1 + np.arange(len(features))
    keys = np.where(features["storage"] == Storage.SPARSE, alone, bundles)
    return (np.cumsum(np.bincount(keys) > 0) - 1)[keys]


def _number_codes(
    features: np.ndarray, column_of: np.ndarray, stored: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's code, counted through its column, or -1; and each column's number of codes."""
    # Where zero bins are left out, code 0 stands for all of them.
    n_reserved = np.bincount(column_of, features["zero_bin"]) > 0
    counted = np.cumsum(stored, dtype=np.int32)
    ends = counted[features["first_bin"] + features["n_bins"] - 1]
    n_stored = np.add.reduceat(stored, features["first_bin"], dtype=np.int64)
    n_in_column = np.bincount(column_of, n_stored).astype(np.int64)
    order = np.argsort(column_of, kind="stable")
    firsts = (n_reserved - ragged.starts(n_in_column))[column_of]
    firsts[order] += ragged.starts(n_stored[order])
    codes = counted + (firsts - (ends - n_stored) - 1).astype(np.int32).repeat(features["n_bins"])
    codes[~stored] = -1
    return codes, n_reserved + n_in_column


def _make_lanes(
    features: np.ndarray, column_of: np.ndarray, n_codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A lane for each column and then for each bundled feature; and the lane of each feature."""
    is_sparse = features["storage"] == Storage.SPARSE
    is_bundled = (features["zero_bin"] > 0) & ~is_sparse
    lanes = np.zeros(len(n_codes) + np.count_nonzero(is_bundled), _LANE)
    lane_of = column_of.copy()
    lane_of[is_bundled] = np.arange(len(n_codes), len(lanes))
    lanes["feature"] = -1
    lanes["feature"][lane_of] = np.arange(len(features))
    lanes["length"][: len(n_codes)] = n_codes
    lanes["length"][lane_of] = features["n_bins"]
    lanes["region"] = np.where(lanes["length"] > BYTE_BINS, Storage.WIDE, Storage.BYTES)
    lanes["region"][lane_of[is_sparse]] = Storage.SPARSE
    lanes["region"][lane_of[is_bundled]] = _BUNDLED
    return lanes, lane_of


def _sort_into_blocks(lanes: np.ndarray, work: Workload) -> np.ndarray:
    """Give each lane a number for its block, and return the order in which lanes are to stand."""
    # A panel is as long as its longest lane, so lanes of like length share one.
    order = np.lexsort([-lanes["length"], lanes["feature"] < 0, lanes["region"]])
    regions, blocks = lanes["region"][order], lanes["block"]
    # The byte columns stay one block, which `byte_blocks` cuts for the processor.
    in_sparse = order[regions == Storage.SPARSE]
    in_wide = order[regions == Storage.WIDE]
    blocks[in_wide] = _number_wide_blocks(lanes["length"][in_wide])
    # Panels go to the blocks in turn, so each block gets an even share of entries and of slots.
    n_blocks = _count_sparse_blocks(int(lanes["length"][in_sparse].sum()), work)
    blocks[in_sparse] = np.arange(len(in_sparse)) // LANES % n_blocks
    blocks += lanes["region"] * (len(lanes) + 1)
    return order[np.argsort(blocks[order], kind="stable")]


def _number_wide_blocks(lengths: np.ndarray) -> list[int]:
    """The block of each wide column. A block takes the next columns for as long as they fit."""
    numbers, block, n_slots = [], 0, 0
    for length in lengths.tolist():
        padded = _count_parts(length, LANES) * LANES
        if n_slots + padded > _MAX_WIDE_SLOTS:
            block, n_slots = block + 1, 0
        numbers.append(block)
        n_slots += padded
    return numbers


def _count_sparse_blocks(n_slots: int, work: Workload) -> int:
    """One block if the rows can keep all threads busy. With many slots, features are divided."""
    n_threads = 1 if work.n_sharers else work.n_threads
    by_rows = max(1, work.n_entries // max(1, _ENTRIES_PER_SLOT * n_slots))
    affordable = work.n_entries // max(1, _MIN_ENTRIES_PER_ROW * work.n_rows)
    return max(1, min(_count_parts(n_threads, by_rows), affordable))


def _count_parts(n_items: int, size: int) -> int:
    """How many parts of this size hold the items. At least one."""
    return max(1, -(-n_items // size))


def _slot_stride(lanes: np.ndarray) -> np.ndarray:
    """Slots from one bin of a lane to the next, which is also the lanes in its panel."""
    return np.where(lanes["length"] > BYTE_BINS, 1, LANES)


def _fill_panels(lanes: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Put sorted lanes in panels, and give each lane its slot."""
    stride, has_feature = _slot_stride(lanes), lanes["feature"] >= 0
    # In a block, the lanes that have a panel to themselves come first.
    run = 2 * lanes["block"] + (stride > 1)
    in_panel = (np.arange(len(lanes)) - np.searchsorted(run, run)) % stride
    firsts = np.flatnonzero(in_panel == 0)
    has_levels = has_feature & (features["categorical"][lanes["feature"]] == 1)

    panels = np.zeros(len(firsts), PANEL)
    panels["n_features"] = np.add.reduceat(has_feature, firsts, dtype=np.int32)
    panels["first_feature"] = ragged.starts(panels["n_features"])
    panels["n_slots"] = -(-np.maximum.reduceat(lanes["length"] * stride, firsts) // LANES) * LANES
    panels["first_slot"] = ragged.starts(panels["n_slots"])
    panels["has_levels"] = np.maximum.reduceat(has_levels, firsts)
    numeric_bins = lanes["length"] * (has_feature & ~has_levels)
    panels["n_numeric_bins"] = np.maximum.reduceat(numeric_bins, firsts)
    lanes["slot"] = panels["first_slot"][np.cumsum(in_panel == 0) - 1] + in_panel
    return panels


def _list_blocks(lanes: np.ndarray, panels: np.ndarray) -> list[BlockLayout]:
    firsts = ragged.run_starts(lanes["block"])
    slots = np.append(lanes["slot"], panels["n_slots"].sum())[firsts]
    first_panels = np.searchsorted(panels["first_slot"], slots)
    columns = [lanes["region"][firsts[:-1]], np.diff(firsts)]
    columns += [first_panels[:-1], np.diff(first_panels), slots[:-1], np.diff(slots)]
    fields = np.transpose(columns).tolist()
    return [BlockLayout(Storage(region), *place) for region, *place in fields if region != _BUNDLED]


def _summed_slots(
    features: np.ndarray, columns: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The bins of these features, and the slots in which a pass over the rows sums them."""
    n_bins = features["n_bins"]
    bins = ragged.ranges(features["first_bin"], n_bins)
    return bins, columns["slot"].repeat(n_bins) + codes[bins] * _slot_stride(columns).repeat(n_bins)


def _find_origins(
    features: np.ndarray, columns: np.ndarray, codes: np.ndarray, copied: range
) -> np.ndarray:
    """For each of the `copied` slots, which are those of bundled features, where it is summed."""
    # A bin that is not stored is copied from a spare slot at the end, which stays empty.
    origins = np.full(len(copied), copied.stop)
    if copied:
        chosen = features["first_slot"] >= copied.start
        bins, summed = _summed_slots(features[chosen], columns[chosen], codes)
        stored = codes[bins] >= 0
        origins[slots_of_bins(features[chosen])[stored] - copied.start] = summed[stored]
    return origins


def _code_wide_by_slot(
    features: np.ndarray, columns: np.ndarray, codes: np.ndarray, blocks: list[BlockLayout]
) -> None:
    """A WIDE code counts slots from its block's first, which spares the row loop an offset."""
    chosen = features["storage"] == Storage.WIDE
    if chosen.any():
        bins, summed = _summed_slots(features[chosen], columns[chosen], codes)
        firsts = np.array([block.first_slot for block in blocks])
        own_block = firsts.searchsorted(columns["slot"][chosen], "right") - 1
        in_block = summed - firsts[own_block].repeat(features["n_bins"][chosen])
        codes[bins] = np.where(codes[bins] >= 0, in_block, -1)
