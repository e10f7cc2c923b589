import numpy as np

from ..common.threads import Team
from .reader import Reader

def extract_nonzeros(
    reader: Reader, features: np.ndarray, start: int, stop: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
def by_feature(
    reader: Reader, with_values: bool, team: Team
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
def count_nonzeros(reader: Reader, team: Team) -> tuple[np.ndarray, ...]: ...

class SparseBinner:
    def __init__(
        self,
        reader: Reader,
        features: np.ndarray,
        edges: np.ndarray,
        codes: np.ndarray,
        byte_columns: np.ndarray,
        wide_columns: np.ndarray,
    ) -> None: ...
    def encode(
        self, start: int, stop: int, smallest: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]: ...

def keep_range(
    offsets: np.ndarray, bins: np.ndarray, slots: np.ndarray, first_slot: int, n_slots: int
) -> tuple[np.ndarray, np.ndarray]: ...
