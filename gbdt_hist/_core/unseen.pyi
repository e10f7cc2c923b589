import numpy as np

from .reader import Reader
from .threads import Team

def find_unseen(
    reader: Reader, features: np.ndarray, values: np.ndarray, by_entries: bool, team: Team
) -> set[tuple[int, float]]: ...
