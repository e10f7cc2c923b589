"""The one number that all of a fit's random choices follow from."""

from functools import lru_cache
from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def choose_seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    return (_draw_cached if isinstance(random_state, int) else _draw)(random_state)


def _draw(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**32, dtype=np.uint32))


# Seeding a RandomState takes a tenth of a tiny fit, and a search's fits share one number.
_draw_cached = lru_cache(_draw)
