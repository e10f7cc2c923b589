import numpy as np

from ..common.threads import Team
from .reader import Reader

def find_unsampled(
    reader: Reader, features: np.ndarray, values: np.ndarray, by_entries: bool, team: Team
) -> set[tuple[int, float]]: ...
