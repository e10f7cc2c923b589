"""Seeded frames of any size with text and dates, as Arrow tables of features and a target."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator, default_rng

from benchmarks.dataset import Kind
from benchmarks.synthetic import draw_target, draw_zipf

_VOCABULARY = 5_000
_WORDS_IN_A_TEXT = 6
_SECONDS_IN_A_DAY = 86_400


def table(
    rows: int,
    numbers: int,
    levels: tuple[int, ...] = (),
    dates: int = 0,
    texts: int = 0,
    kind: Kind = "binary",
) -> tuple[pa.Table, np.ndarray]:
    """Columns of numbers, of strings with so many `levels`, of timestamps and of free text."""
    rng = default_rng(0)
    pairs = [
        *((values, values) for values in rng.standard_normal((numbers, rows), dtype=np.float32)),
        *(_strings(rng, rows, n_levels) for n_levels in levels),
        *(_timestamps(rng, rows) for _ in range(dates)),
        *(_free_text(rng, rows) for _ in range(texts)),
    ]
    columns, effects = zip(*pairs, strict=True)
    X = pa.table({f"x{index}": column for index, column in enumerate(columns)})
    return X, draw_target(rng, np.array(effects, np.float32), kind)


def _strings(rng: Generator, rows: int, n_levels: int) -> tuple[Any, np.ndarray]:
    codes = draw_zipf(rng, n_levels, rows)
    return _names("level-", n_levels).take(codes), rng.standard_normal(n_levels)[codes]


def _timestamps(rng: Generator, rows: int) -> tuple[Any, np.ndarray]:
    """Three years, in which the weekday has an effect."""
    seconds = 1_600_000_000 + rng.integers(3 * 365 * _SECONDS_IN_A_DAY, size=rows)
    weekdays = seconds // _SECONDS_IN_A_DAY % 7
    return (seconds * 10**6).astype("M8[us]"), rng.standard_normal(7)[weekdays]


def _free_text(rng: Generator, rows: int) -> tuple[Any, np.ndarray]:
    codes = draw_zipf(rng, _VOCABULARY, (_WORDS_IN_A_TEXT, rows))
    texts = pc.binary_join_element_wise(*map(_names("w", _VOCABULARY).take, codes), " ")
    return texts, rng.standard_normal(_VOCABULARY)[codes].sum(axis=0) / _WORDS_IN_A_TEXT**0.5


def _names(prefix: str, count: int) -> Any:
    return pc.binary_join_element_wise(prefix, pa.array(np.arange(count)).cast(pa.string()), "")
