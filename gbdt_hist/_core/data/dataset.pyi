from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..common.threads import Team

LANES: int
BYTE_BINS: int
BLOCK_PANELS: int
JOINT_PANELS: int
MEMBER: np.dtype
FEATURE: np.dtype
PANEL: np.dtype

class Storage(IntEnum):
    BYTES = 0
    WIDE = 1
    SPARSE = 2

def panels_per_block(n_panels: int, max_panels: int, n_workers: int) -> int: ...
def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> np.ndarray: ...

class Dataset:
    n_rows: int
    n_slots: int
    n_summed_slots: int
    n_all_rows: int
    codes_per_row: float
    layout: Any
    thresholds: Any
    columns: dict[Storage, Any]
    def __init__(
        self,
        n_rows: int,
        layout: Any,
        thresholds: np.ndarray,
        rows: Sequence[tuple[np.ndarray, np.ndarray | None]],
        byte_columns: np.ndarray,
        wide_columns: np.ndarray,
        entries: tuple[np.ndarray, np.ndarray, np.ndarray],
        n_all_rows: int,
    ) -> None: ...
    def find_missing(self, team: Team) -> np.ndarray: ...
