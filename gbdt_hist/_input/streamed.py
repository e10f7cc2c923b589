"""The numeric columns of a table that stay in their files during a fit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

#: The placeholder for a streamed column in a table's `columns`. A kernel that gets it raises.
UNREAD: Any = None

#: read(features, together) makes one pass, and yields a range of rows with their values by feature.
#: Unless `together` is set, it may go through all rows for a few features at a time.
Read = Callable[[list[int], bool], Iterator[tuple[slice, dict[int, np.ndarray]]]]


@dataclass(eq=False)
class StreamedColumns:
    """Reads the streamed columns. It caches the first pass's sample and hashes until binning."""

    features: list[int]
    read: Read
    #: Rising row numbers, and by feature the values of those rows.
    sample_rows: np.ndarray = field(default_factory=lambda: np.zeros(0, np.intp))
    sample: dict[int, np.ndarray] = field(default_factory=dict)
    #: For each row, these features' contribution to `hash_rows` of all features.
    row_hashes: np.ndarray | None = None

    def find_in_sample(self, rows: np.ndarray) -> np.ndarray | None:
        """The positions of the rows in the sample, or None unless it has them all."""
        if len(rows) > len(self.sample_rows) or not self.sample:
            return None
        positions = self.sample_rows.searchsorted(rows).clip(max=len(self.sample_rows) - 1)
        return positions if (self.sample_rows[positions] == rows).all() else None

    def forget(self) -> None:
        self.sample, self.row_hashes = {}, None
