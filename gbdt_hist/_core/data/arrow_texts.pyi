from typing import Any

import numpy as np

from ..common.threads import Team

def encode_texts(column: Any, team: Team) -> tuple[np.ndarray, np.ndarray]: ...
