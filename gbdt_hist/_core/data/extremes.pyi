import numpy as np

from ..common.threads import Team
from .reader import Reader

def find_extremes(reader: Reader, team: Team) -> np.ndarray: ...
