"""The one number that all of a fit's random choices follow from."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def choose_seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    return int(check_random_state(random_state).randint(2**32, dtype=np.uint32))
