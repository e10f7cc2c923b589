"""Where each bin is stored, and where it lies in a histogram. See dataset.pxd for the structs.

A histogram has four regions, in this order: the byte columns, the wide columns, the sparse
features, and the bundled features. A pass over the rows fills the first three. A bundle is summed
as one column, whose sums are then copied to its features' own slots in the fourth.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core.data.dataset import Storage
from .._input import ragged


class BlockLayout(NamedTuple):
    """Columns that are stored together row by row, with their sums in one range of slots."""

    storage: Storage
    n_columns: int
    first_panel: int
    n_panels: int
    first_slot: int
    n_slots: int
    #: If the codes are joint, each feature's place in them.
    members: np.ndarray | None = None


@dataclass(frozen=True)
class Layout:
    n_columns: int  # of the user's table
    n_bundles: int
    #: The features that can split, in the order of their panels.
    features: np.ndarray
    panels: np.ndarray
    blocks: list[BlockLayout]
    #: By bin: its code in stored data, or -1 if it is not stored.
    codes: np.ndarray
    #: By slot of the fourth region: the slot that it is copied from.
    origins: np.ndarray
    n_slots: int
    #: The slots of the first three regions.
    n_summed_slots: int
    #: The panels of byte columns whose cells fit the first-level cache.
    max_block_panels: int = 1

    @property
    def largest_block(self) -> int:
        """The most slots that any block has."""
        return max((block.n_slots for block in self.blocks), default=0)

    def count_columns(self, storage: Storage) -> int:
        return sum(block.n_columns for block in self.blocks_of(storage))

    def blocks_of(self, storage: Storage) -> list[BlockLayout]:
        return [block for block in self.blocks if block.storage == storage]

    def slots_of(self, features: np.ndarray) -> np.ndarray:
        """The slot of every bin of the features with these indices."""
        return slots_of_bins(self.features[features])


def slots_of_bins(features: np.ndarray) -> np.ndarray:
    n_bins = features["n_bins"]
    bins = ragged.ranges(np.zeros_like(n_bins), n_bins)
    return features["first_slot"].repeat(n_bins) + bins * features["slot_stride"].repeat(n_bins)
