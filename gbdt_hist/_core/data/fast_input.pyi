from collections.abc import Sequence
from typing import Any

import numpy as np

from ..common.threads import Team

VALUE_TYPES: frozenset[np.dtype]

def plain_rows(rows: Sequence[Any], width: int) -> np.ndarray | None: ...
def is_plain_csr(matrix: Any, team: Team) -> bool: ...
