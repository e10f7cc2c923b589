"""One column of the user's data, in a form that no longer depends on its container."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

#: From here on, float64 no longer holds every whole number.
EXACT_LIMIT = 2**53


class Kind(IntEnum):
    """What a column holds. The numbers are saved with models."""

    NUMBERS = 0
    NOTHING = 1
    DATES = 2
    DURATIONS = 3
    TIMES = 4
    TEXT = 5
    BYTES = 6
    INTERVALS = 7

    @property
    def is_text(self) -> bool:
        """Whether values are held as strings, and so can only be levels."""
        return self >= Kind.TEXT

    def __str__(self) -> str:
        return self.name.lower()


class Dtype(IntEnum):
    """A column's type in its container. The numbers are saved with models."""

    PLAIN = 0
    BOOLEAN = 1
    CATEGORY = 2
    #: A category type whose order the model keeps.
    ORDERED = 3
    #: Text that the model reads as numbers, dates or times.
    PARSED = 4


@dataclass(slots=True)
class Column:
    """Row `i` holds `values[i]`, or `values[codes[i]]` if there are codes.

    NaN and the code -1 mark a missing value. Dates, durations and times are in seconds. Strings,
    and whole numbers too long for 64 bits, are Python objects and always come with codes. `values`
    may then hold repeats, and values that no row has.
    """

    kind: Kind
    values: np.ndarray
    codes: np.ndarray | None = None
    #: Whether the container's own type for the column is a categorical one.
    is_category: bool = False
    #: Whether the values are booleans that became floats, since some are missing.
    was_boolean: bool = False
    #: Whether Python numbers stand among the strings of a text column.
    is_mixed: bool = False
    #: Whether the values are sorted and distinct, and each is held by some row.
    are_levels: bool = False
    #: For an ordered category type, a function that reads its levels in order. Only `fit` calls it.
    read_order: Callable[[], "Column"] | None = None
    #: For dates, a function that names their time zone, as in zones.py. Only `fit` calls it.
    read_zone: Callable[[], str] | None = None

    def __len__(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    @property
    def is_boolean(self) -> bool:
        return self.values.dtype == bool or self.was_boolean

    def numbers(self) -> np.ndarray:
        """One number per row, with NaN where it is missing."""
        if self.codes is None:
            return self.values
        return np.append(self.values.astype(np.float64), np.nan).take(self.codes)

    def missing(self) -> np.ndarray:
        """Per row, whether it has no value."""
        is_nan = self.values != self.values
        return is_nan if self.codes is None else np.append(is_nan, True).take(self.codes)

    def is_blank(self) -> bool:
        """Whether no row has a value. The first row nearly always settles it."""
        first = 0 if self.codes is None else self.codes[0]
        if first >= 0 and self.values[first] == self.values[first]:
            return False
        return bool(self.missing().all())

    def present(self, rows: np.ndarray | None) -> np.ndarray:
        """The values that the given rows hold, in any order and with repeats."""
        if self.codes is None:
            values = self.values if rows is None else self.values[rows]
        else:
            is_held = np.zeros(len(self.values) + 1, dtype=bool)
            is_held[self.codes if rows is None else self.codes[rows]] = True
            values = self.values[is_held[:-1]]
        return values[~np.isnan(values)] if values.dtype.kind == "f" else values

    def take(self, codes: np.ndarray) -> "Column":
        """A categorical column whose `codes` index this column's rows."""
        if self.codes is not None:
            codes = np.append(self.codes, np.int32(-1)).take(codes)
        return Column(
            self.kind,
            self.values,
            codes,
            is_category=True,
            is_mixed=self.is_mixed,
            read_zone=self.read_zone,
        )

    def compact(self) -> "Column":
        """The same rows with codes, and with no NaN or value that no row has."""
        if self.codes is None:
            values, codes = np.unique(self.values, return_inverse=True)
        else:
            values, codes = self.values, self.codes
        is_held = np.zeros(len(values) + 1, dtype=bool)
        is_held[codes] = True
        is_held &= np.append(values == values, False)
        renumbered = np.where(is_held, is_held.cumsum() - 1, -1)
        return replace(self, values=values[is_held[:-1]], codes=renumbered.take(codes))

    def spelt(self) -> "Column":
        """The column with any numbers among its strings converted to strings."""
        if not self.is_mixed:
            return self
        texts = np.array(list(map(spell, self.values)), dtype=object)
        return replace(self, values=texts, is_mixed=False)


def spell(cell: Any) -> str:
    """Format a number, so that an integer and an equal float give the same string."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def plain_numbers(array: np.ndarray) -> np.ndarray:
    """The real array in a type that kernels read, copied only if it was not."""
    dtype = array.dtype.newbyteorder("=")
    if dtype.char in "eg":
        dtype = np.dtype(np.float32 if dtype.char == "e" else np.float64)
    if array.dtype == dtype and array.flags.aligned:
        # On Windows and Apple's processors, longdouble is float64 under another name.
        return array.view(dtype) if array.dtype.char == "g" else array
    with np.errstate(over="ignore"):
        return array.astype(dtype)


def masked_column(values: np.ndarray, missing: np.ndarray, kind: Kind = Kind.NUMBERS) -> Column:
    """A column of numbers of which some are missing."""
    if values.dtype.kind != "O":
        values = plain_numbers(values)
    if values.dtype.kind == "O" or (missing.any() and _is_too_long_for_floats(values)):
        return Column(kind, values, np.where(missing, -1, np.arange(len(values))))
    if not missing.any():
        return Column(kind, values)
    # The narrowest float that is exact.
    floats = values.astype(np.promote_types(values.dtype, np.float32))
    np.putmask(floats, missing, np.nan)
    return Column(kind, floats, was_boolean=values.dtype == bool)


def _is_too_long_for_floats(values: np.ndarray) -> bool:
    return values.dtype.kind in "iu" and max(-int(values.min()), int(values.max())) >= EXACT_LIMIT


_TICKS_PER_SECOND = {
    unit: 1000**power for power, unit in enumerate(["s", "ms", "us", "ns", "ps", "fs", "as"])
}


def seconds(times: np.ndarray) -> np.ndarray:
    """datetime64 or timedelta64 as float seconds, the same to the bit from any unit."""
    unit = np.datetime_data(times.dtype)[0]
    if unit not in _TICKS_PER_SECOND:
        unit = "s"
    ticks = times.astype(f"{times.dtype.char}8[{unit}]", copy=False).view(np.int64)
    # Ticks may be too long for a float, so whole seconds and the fraction convert apart.
    whole = ticks // _TICKS_PER_SECOND[unit]
    result = whole + (ticks - whole * _TICKS_PER_SECOND[unit]) / _TICKS_PER_SECOND[unit]
    np.putmask(result, np.isnat(times), np.nan)
    return result
