import numpy as np

from .reader import Reader
from .threads import Team

def hash_rows(reader: Reader, team: Team) -> np.ndarray: ...
