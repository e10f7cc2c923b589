"""Columns from NumPy arrays and from Python values."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from itertools import count
from numbers import Complex, Integral, Real
from typing import Any
from uuid import UUID

import numpy as np
from narwhals.dependencies import get_pandas

from .column import EXACT_LIMIT, Column, Kind, masked_column, plain_numbers, seconds
from .zones import choose_zone, zone_name

#: NumPy turns these into float64 by itself, and None into NaN.
PLAIN_TYPES = frozenset({float, int, bool, type(None), np.float64, np.float32, np.int64, np.int32})

_MISSING = (Kind.NOTHING, None)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class UnreadableValueError(TypeError, ValueError):
    """A value that cannot be a feature. scikit-learn's checks expect either base class."""


def from_array(array: np.ndarray) -> Column:
    """The column that a one-dimensional array of any dtype holds."""
    code = array.dtype.kind
    if isinstance(array, np.ma.MaskedArray):
        if code in "biuf":
            return masked_column(array.data, np.ma.getmaskarray(array))
        return from_cells(list(array))
    if code in "biuf":
        return Column(Kind.NUMBERS, plain_numbers(array))
    if code in "Mm":
        return Column(Kind.DATES if code == "M" else Kind.DURATIONS, seconds(array))
    return from_cells(array.tolist())


def from_cells(cells: Sequence[Any]) -> Column:
    """The column of the given Python values, which are of one kind, or text and numbers."""
    first = next((cell for cell in cells if _read_cell(cell) is not _MISSING), None)
    if _read_cell(first)[0].is_text:
        return _from_text(cells)
    if type(first) in (bool, int) and set(map(type, cells)) == {type(first)}:
        # Labels keep their type. NumPy turns to floats or objects where 64 bits do not suffice.
        array = np.array(cells)
        if array.dtype.kind in "biu":
            return Column(Kind.NUMBERS, array)
    floats = None if isinstance(first, np.integer) else plain_floats(cells)
    if floats is None:
        kind, values = _read_cells(cells)
        if kind.is_text:
            return _from_text(cells)
        column = _exact(values, kind)
        if kind == Kind.DATES:
            column.read_zone = partial(_zone_of, cells)
    else:
        column = Column(Kind.NUMBERS, floats)
    if isinstance(first, bool | np.bool_):
        column.was_boolean = bool(np.isin(column.present(None), (0, 1)).all())
    return column


def _zone_of(cells: Sequence[Any]) -> str:
    # By identity, since dateutil's zones have no hash.
    zones = {id(zone): zone for cell in cells if (zone := getattr(cell, "tzinfo", None))}
    return choose_zone(map(zone_name, zones.values()))


def plain_floats(cells: Sequence[Any]) -> np.ndarray | None:
    """The cells as float64, if all are plain numbers or None and none is rounded on the way."""
    types = set(map(type, cells))
    if not types <= PLAIN_TYPES:
        return None
    try:
        floats = np.array(cells, dtype=np.float64)
    except OverflowError:
        return None
    is_rounded = not types.isdisjoint((int, np.int64)) and (np.abs(floats) >= EXACT_LIMIT).any()
    return None if is_rounded else floats


def _exact(numbers: Sequence[Any], kind: Kind) -> Column:
    """Python numbers and None in a type that keeps long identifiers apart."""
    array = np.array(numbers)
    if array.dtype.kind in "biu":
        return Column(kind, array)
    missing = np.array([number is None for number in numbers])
    filled = [0 if number is None else number for number in numbers]
    dtype: type = np.float64
    if any(isinstance(number, int) and abs(number) >= EXACT_LIMIT for number in filled):
        dtype = object
        if all(number % 1 == 0 for number in filled):
            low, high = min(filled), max(filled)
            fitting = (t for t in (np.int64, np.uint64) if np.iinfo(t).min <= low)
            dtype = next((t for t in fitting if high <= np.iinfo(t).max), object)
    return masked_column(np.array(filled, dtype=dtype), missing, kind)


def _from_text(cells: Sequence[Any]) -> Column:
    code_of: dict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(code_of.__getitem__, cells), dtype=np.int32, count=len(cells))
        distinct = list(code_of)
    except TypeError:  # An unhashable cell is either a missing value or is reported below.
        codes, distinct = np.arange(len(cells), dtype=np.int32), list(cells)
    if set(map(type, distinct)) == {str}:
        return Column(Kind.TEXT, np.array(distinct, dtype=object), codes)
    kind, values = _read_cells(distinct)
    is_present = np.array([value is not None for value in values])
    renumbered = np.where(is_present, is_present.cumsum(dtype=np.int32) - 1, -1)
    present = np.array(values, dtype=object)[is_present]
    is_mixed = set(map(type, present)) != {str}
    return Column(kind, present, renumbered.take(codes), is_mixed=is_mixed)


def refuse_mixture(column: Column) -> None:
    """Text and numbers in one column are a mistake, unless they are known to be levels."""
    if column.is_mixed:
        number = next(cell for cell in column.values if not isinstance(cell, str))
        text = next(cell for cell in column.values if isinstance(cell, str))
        raise _mixture({Kind.NUMBERS: number, Kind.TEXT: text})


def _mixture(examples: dict[Kind, Any]) -> UnreadableValueError:
    one, other = (f"{kind} ({cell!r:.40})" for kind, cell in examples.items())
    return UnreadableValueError(
        f"it mixes {one} and {other}. Convert it to one type, and mark missing values with "
        "None or NaN."
    )


def _read_cells(cells: Sequence[Any]) -> tuple[Kind, Sequence[Any]]:
    kinds, values = zip(*map(_read_cell, cells), strict=True)
    found = sorted(set(kinds) - {Kind.NOTHING})
    if len(found) > 1 and found != [Kind.NUMBERS, Kind.TEXT]:
        raise _mixture({kind: cells[kinds.index(kind)] for kind in found[:2]})
    return found[-1] if found else Kind.NUMBERS, values


def _read_cell(cell: Any) -> tuple[Kind, Any]:
    """The kind of a value, and the value as a Python number or string."""
    if isinstance(cell, str):
        # Unlike str(), this gives the text of a string enum rather than its name.
        return Kind.TEXT, str.__str__(cell)
    if cell is None or cell is np.ma.masked:
        return _MISSING
    if isinstance(cell, np.datetime64 | np.timedelta64):
        column = from_array(np.array([cell]))
        return _MISSING if np.isnat(cell) else (column.kind, column.values.item())
    if isinstance(cell, bool | np.bool_):
        return Kind.NUMBERS, bool(cell)
    if isinstance(cell, float | int | Real | Decimal):
        return _read_number(cell)
    if isinstance(cell, bytes):
        return Kind.BYTES, cell.decode(errors="surrogateescape")
    if isinstance(cell, UUID):
        return Kind.TEXT, str(cell)
    if pandas := get_pandas():
        if cell is pandas.NA or cell is pandas.NaT:
            return _MISSING
        if isinstance(cell, pandas.Interval):
            return Kind.INTERVALS, _interval_text(cell)
        if isinstance(cell, pandas.Period):
            cell = cell.start_time
    if isinstance(cell, date | time | timedelta):
        return read_time(cell)
    if isinstance(cell, Complex):
        raise UnreadableValueError(
            "Complex data not supported. Pass its real and imaginary parts as two columns."
        )
    raise UnreadableValueError(
        "each argument must be a string, a number, a date, a time or a duration, not "
        f"{type(cell).__name__!r}. Convert it to one of these."
    )


def _read_number(number: Any) -> tuple[Kind, Any]:
    if isinstance(number, Decimal) and number.is_nan():
        return _MISSING
    try:
        rounded = float(number)
    except OverflowError:
        return Kind.NUMBERS, math.inf if number > 0 else -math.inf
    if math.isnan(rounded):
        return _MISSING
    is_whole = isinstance(number, Integral) or (
        isinstance(number, Decimal) and math.isfinite(rounded) and number == int(number)
    )
    return Kind.NUMBERS, int(number) if is_whole else rounded


def read_time(cell: date | time | timedelta) -> tuple[Kind, float]:
    if isinstance(cell, timedelta):
        kind, span = Kind.DURATIONS, cell
    elif isinstance(cell, time):
        kind, span = Kind.TIMES, _since_epoch(datetime.combine(_EPOCH, cell)) % timedelta(days=1)
    elif isinstance(cell, datetime):
        kind, span = Kind.DATES, _since_epoch(cell)
    else:
        kind, span = Kind.DATES, cell - _EPOCH.date()
    # Rounded in the same steps as `seconds`. Only pandas' spans have nanoseconds.
    nanoseconds = span.microseconds * 1000 + getattr(span, "nanoseconds", 0)
    return kind, span.days * 86400 + span.seconds + nanoseconds / 10**9


def _since_epoch(moment: datetime) -> timedelta:
    return moment - (_EPOCH.replace(tzinfo=None) if moment.utcoffset() is None else _EPOCH)


def _interval_text(interval: Any) -> str:
    """One spelling for equal intervals, whether their ends are integers or floats."""
    ends = (_read_cell(end)[1] for end in (interval.left, interval.right))
    left, right = (int(end) if end % 1 == 0 else end for end in ends)
    opening, closing = "(["[interval.closed_left], ")]"[interval.closed_right]
    return f"{opening}{left}, {right}{closing}"
