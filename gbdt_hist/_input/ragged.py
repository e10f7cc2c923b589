"""Ragged arrays: runs of different lengths, stored end to end in one flat array."""

import numpy as np


def starts(lengths: np.ndarray) -> np.ndarray:
    """Where each run starts, if runs of these lengths stand end to end."""
    return lengths.cumsum(dtype=np.int64) - lengths


def ranges(firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(first, first + length)` for each pair, end to end."""
    return np.arange(lengths.sum()) + (firsts - starts(lengths)).repeat(lengths)


def run_starts(codes: np.ndarray) -> np.ndarray:
    """Where each run of equal codes starts, and the last one ends."""
    is_start = np.ones(len(codes) + 1, bool)
    is_start[1:-1] = codes[1:] != codes[:-1]
    return np.flatnonzero(is_start)


def cut(n_items: int, n_parts: int) -> list[tuple[int, int]]:
    """The starts and stops of up to `n_parts` even parts, none empty."""
    n_parts = min(max(n_parts, 1), n_items)
    return [(part * n_items // n_parts, (part + 1) * n_items // n_parts) for part in range(n_parts)]


def narrow(offsets: np.ndarray) -> np.ndarray:
    """The offsets as int32 if they fit. Else SciPy would copy a matrix's indices into int64."""
    return offsets.astype(np.int32) if offsets[-1] < 2**31 else offsets
