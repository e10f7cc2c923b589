import numpy as np

from ..common.threads import Team
from .reader import Reader

def hash_rows(reader: Reader, team: Team) -> np.ndarray: ...
def hash_column(reader: Reader, first_row: int) -> int: ...
