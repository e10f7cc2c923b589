"""Shares the work on one column's sums among threads. The sums are blocks by levels."""

from collections.abc import Callable

import numpy as np

from ..._core.common.threads import Team
from ..._input import ragged

#: The sums of so many levels stay in the L2 cache.
LEVELS_PER_CALL = 4096


def map_levels(
    function: Callable[[slice], tuple[np.ndarray, ...]], n_levels: int, team: Team
) -> tuple[np.ndarray, ...]:
    """The arrays that `function` gives for slices of the levels, each joined end to end."""
    if n_levels <= LEVELS_PER_CALL:
        return function(slice(0, n_levels))
    parts = [slice(*each) for each in ragged.cut(n_levels, n_levels // LEVELS_PER_CALL + 1)]
    return tuple(map(np.concatenate, zip(*team.map(function, parts), strict=True)))
