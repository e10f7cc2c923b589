"""Reads numbers, dates and times that are written as text."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any, NamedTuple

import numpy as np

from .column import Column, Kind
from .python_values import UnreadableValueError, read_time

#: What spreadsheets, databases and people write for a missing value, in lower case.
_MISSING_MARKERS = frozenset(
    {"", "-", "--", "?", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none"}
    | {"missing", r"\n", "\N{EN DASH}", "\N{EM DASH}"}
)
_CURRENCY = r"[A-Z]{0,2}[$£¥\u20a0-\u20bf]"
_GROUP_SPACES = r" '\u2019\xa0\u202f"


def _amount_pattern(decimal_mark: str, group_mark: str) -> re.Pattern[str]:
    # Groups of two digits are India's: 12,34,567.
    marks = f"[{group_mark}{_GROUP_SPACES}]"
    grouped = rf"[1-9][0-9]{{0,2}}(?:{marks}[0-9]{{2,3}})*{marks}[0-9]{{3}}"
    return re.compile(
        rf"(?P<sign>[-+]?)(?:(?P<prefix>{_CURRENCY}|[A-Z]{{3}}(?=\s))\s?(?P<late_sign>-?))?"
        rf"(?=[{decimal_mark}]?[0-9])(?P<whole>[0-9]*|{grouped})"
        rf"(?:[{decimal_mark}](?P<fraction>[0-9]*))?(?P<exponent>[eE][-+]?[0-9]+)?"
        rf"(?:\s?(?P<symbol>%|{_CURRENCY})|\s(?P<word>[^\W\d]+))?(?P<last_sign>-?)"
    )


_AMOUNTS = {".": _amount_pattern(".", ","), ",": _amount_pattern(",", ".")}
_NOT_DIGIT = re.compile("[^0-9]")
_DATE = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[Tt ](\d\d?:.*?)(?: ?UTC)?)?")
_USUAL_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:[-+:.\dZ]*)?", re.ASCII)
_NAIVE_EPOCH, _EPOCH = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_TIME = re.compile(r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?")


class Amount(NamedTuple):
    """A number as it was written."""

    value: float
    #: The digits before the decimal mark, with any marks between their groups.
    whole: str
    fraction: str
    exponent: str
    unit: str


def is_missing_marker(text: str) -> bool:
    return text.strip().lower() in _MISSING_MARKERS


def parse_amount(text: str, decimal_mark: str) -> Amount | None:
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        return Amount(-math.inf if text[0] == "-" else math.inf, "", "", "", "")
    if text.startswith("(") and text.endswith(")"):  # In accounting, (5) means -5.
        text = f"-{text[1:-1]}"
    match = _AMOUNTS[decimal_mark].fullmatch(text)
    if match is None:
        return None
    sign, prefix, late_sign, whole, fraction, exponent, symbol, word, last_sign = match.groups("")
    sign += late_sign + last_sign
    if len(sign) > 1 or (last_sign and not fraction):  # "50-" may be an age band.
        return None
    value = float(f"{sign}0{_NOT_DIGIT.sub('', whole)}.{fraction}{exponent}")
    return Amount(value, whole, fraction, exponent, prefix + symbol + word)


def parse_time(text: str, kind: Kind) -> float | None:
    """The seconds of an ISO 8601 date, timestamp or time of day."""
    text = text.strip()
    try:
        if kind == Kind.TIMES:
            return read_time(_clock(text))[1] if _TIME.fullmatch(text) else None
        if match := _DATE.fullmatch(text):
            day = date(*map(int, match.groups()[:3]))
            return read_time(datetime.combine(day, _clock(match[4])) if match[4] else day)[1]
    except ValueError:  # There is no such day or hour.
        pass
    return None


def _clock(text: str) -> time:
    text = text.replace(" +", "+").replace(" -", "-").upper()
    return time.fromisoformat(f"0{text}" if text[1] == ":" else text)


@dataclass(frozen=True)
class Notation:
    """How the text of one column stands for numbers, dates or times."""

    kind: Kind
    decimal_mark: str = "."
    #: The currency, percent sign or word that an amount may carry. It does not scale the amount.
    unit: str = ""

    def __post_init__(self) -> None:
        is_known = self.kind in (Kind.NUMBERS, Kind.DATES, Kind.TIMES)
        if not is_known or self.decimal_mark not in _AMOUNTS:
            raise ValueError("The schema has text in an unknown notation.")

    def __str__(self) -> str:
        if self.kind == Kind.NUMBERS:
            return f"numbers such as {f'1234{self.decimal_mark}5 {self.unit}'.strip()!r}"
        return "dates such as '2024-12-31'" if self.kind == Kind.DATES else "times such as '23:59'"

    def parse(self, text: str) -> float | None:
        """The value, NaN for a marker of a missing one, or None for any other text."""
        if is_missing_marker(text):
            return math.nan
        if self.kind != Kind.NUMBERS:
            return parse_time(text, self.kind)
        amount = parse_amount(text, self.decimal_mark)
        if amount is None:
            return None
        # Beside percentages, a bare 0.5 could be 50%.
        may_be_bare = self.unit != "%" or amount.value == 0
        return (
            amount.value if amount.unit == self.unit or (may_be_bare and not amount.unit) else None
        )

    def read(self, column: Column) -> np.ndarray:
        """One number for each row of a text column."""
        column = column.compact()
        return Column(self.kind, self._read_values(column.values), column.codes).numbers()

    def _read_values(self, values: np.ndarray) -> np.ndarray:
        if self == Notation(Kind.NUMBERS):
            try:
                return values.astype(np.float64)  # Far faster, where Python can read them all.
            except ValueError:
                pass
        if self.kind == Kind.DATES:
            with suppress(TypeError, ValueError):
                return self._read_timestamps(values)
        return np.fromiter(map(self._read_value, values), np.float64, len(values))

    def _read_timestamps(self, values: np.ndarray) -> np.ndarray:
        """As `_read_value` for each, and several times as fast for texts in the usual form."""
        is_usual = np.fromiter(map(bool, map(_USUAL_DATE.fullmatch, values)), bool, len(values))
        moments = map(datetime.fromisoformat, values[is_usual])
        spans = (each - (_EPOCH if each.tzinfo else _NAIVE_EPOCH) for each in moments)
        result = np.empty(len(values))
        result[is_usual] = [s.days * 86400 + s.seconds + s.microseconds / 10**6 for s in spans]
        result[~is_usual] = list(map(self._read_value, values[~is_usual]))
        return result

    def _read_value(self, cell: Any) -> float:
        if isinstance(cell, str):
            value = self.parse(cell)
        else:
            value = cell if self.kind == Kind.NUMBERS else None
        if value is None:
            raise self.refusal(cell)
        return value

    def refusal(self, cell: Any) -> UnreadableValueError:
        return UnreadableValueError(
            f"its text is read as {self}, but {cell!r:.60} is not one. Correct that value, or make "
            "it None if it is missing. If the column holds codes, fit with it as a category column "
            "or in categorical_features."
        )
