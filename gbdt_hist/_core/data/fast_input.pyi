from collections.abc import Sequence
from typing import Any

import numpy as np

from ..common.threads import Team

VALUE_TYPES: frozenset[np.dtype]

def floats_from_lists(rows: Sequence[Any], width: int) -> np.ndarray | None: ...
def is_readable_csr(matrix: Any, team: Team) -> bool: ...
