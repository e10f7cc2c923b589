"""Where each feature's bins lie in a histogram, and which features are stored together."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core.dataset import BLOCK_FEATURES, BYTE_BINS, FEATURE, LANES, PANEL, Storage

# On so few rows, merging one histogram per thread costs more than dividing the features does.
_FEW_ROWS = 50_000


class Block(NamedTuple):
    """Features that are stored row by row, with their bins in one range of slots."""

    storage: Storage
    n_columns: int
    first_panel: int
    first_slot: int
    n_slots: int


@dataclass(frozen=True)
class Layout:
    """The features that can split, in the order of their panels. See dataset.pxd."""

    n_columns: int
    features: np.ndarray
    panels: np.ndarray
    blocks: list[Block]
    n_slots: int
    #: Features per block of bytes.
    byte_width: int
    #: Whether threads can share the work by blocks alone.
    blocks_divide_evenly: bool


def lay_out(n_bins: np.ndarray, categorical: np.ndarray, n_rows: int, n_threads: int) -> Layout:
    """`n_bins` is per column, with the missing bin, and 0 for a column that cannot split."""
    sources = np.flatnonzero(n_bins)
    features = np.zeros(len(sources), FEATURE)
    features["source"] = sources
    features["n_bins"] = n_bins[sources]
    features["categorical"] = categorical[sources]
    features["storage"] = np.where(features["n_bins"] > BYTE_BINS, Storage.WIDE, Storage.BYTES)
    features["step"] = np.where(features["n_bins"] > BYTE_BINS, 1, LANES)
    # A panel is as long as its longest feature, so features of like length share one.
    features = features[np.lexsort([-features["n_bins"], features["storage"]])]
    features["first_threshold"] = np.cumsum(features["n_bins"]) - features["n_bins"]

    n_bytes = int(np.count_nonzero(features["storage"] == Storage.BYTES))
    width = _byte_width(n_bytes, n_rows, n_threads)
    place = np.arange(len(features))
    features["column"] = np.where(place < n_bytes, place, place - n_bytes)
    features["block"] = np.where(place < n_bytes, place // width, -(-n_bytes // width))

    panels = _place_in_panels(features)
    blocks = _blocks(features, panels)
    return Layout(
        n_columns=len(n_bins),
        features=features,
        panels=panels,
        blocks=blocks,
        n_slots=int(panels["n_slots"].sum()),
        byte_width=width,
        blocks_divide_evenly=n_bytes == len(features)
        and (len(blocks) >= 4 * n_threads or (n_rows <= _FEW_ROWS and len(blocks) >= n_threads)),
    )


def _byte_width(n_features: int, n_rows: int, n_threads: int) -> int:
    n_blocks = max(1, -(-n_features // BLOCK_FEATURES))
    if n_rows <= _FEW_ROWS:
        n_blocks = min(-(-n_blocks // n_threads) * n_threads, max(1, -(-n_features // LANES)))
    return max(1, -(-n_features // n_blocks))


def _place_in_panels(features: np.ndarray) -> np.ndarray:
    """Make the panels, and give each feature its first slot."""
    place = np.arange(len(features))
    group = 2 * features["block"] + (features["step"] == 1)
    lane = (place - np.searchsorted(group, group)) % features["step"]
    firsts = np.flatnonzero(lane == 0)

    panels = np.zeros(len(firsts), PANEL)
    panels["first_feature"] = firsts
    panels["n_features"] = np.diff(firsts, append=len(features))
    n_slots = features["n_bins"][firsts].astype(np.int64) * features["step"][firsts]
    panels["n_slots"] = -(-n_slots // LANES) * LANES
    panels["first_slot"] = np.cumsum(panels["n_slots"]) - panels["n_slots"]
    features["first_slot"] = np.repeat(panels["first_slot"], panels["n_features"]) + lane
    return panels


def _blocks(features: np.ndarray, panels: np.ndarray) -> list[Block]:
    block_of_panel = features["block"][panels["first_feature"]]
    blocks = []
    for first in np.flatnonzero(np.diff(block_of_panel, prepend=-1)).tolist():
        own = panels[first : np.searchsorted(block_of_panel, block_of_panel[first], "right")]
        members = features[own["first_feature"][0] :][: own["n_features"].sum()]
        blocks.append(
            Block(
                storage=members["storage"][0],
                n_columns=len(np.unique(members["column"])),
                first_panel=first,
                first_slot=own["first_slot"][0],
                n_slots=own["n_slots"].sum(),
            )
        )
    return blocks
