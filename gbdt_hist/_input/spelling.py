"""Matches values to string levels after a CSV reader or a container has changed their type."""

import re
from collections import defaultdict
from typing import Any

import numpy as np

from .column import EXACT_LIMIT, Column, Kind, spell
from .python_values import UnreadableValueError

# Python refuses to read a whole number of thousands of digits.
_WHOLE = re.compile(r"[-+]?[0-9]{1,400}")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_INTERVAL = re.compile(r"([(\[])(\S+?)(?:\.0)?, ?(\S+?)(?:\.0)?([)\]])")

#: The levels that a CSV reader turns into each number, or into "true" or "false".
Spellings = dict[float | str, list[str]]
# Levels that are checked for text that spells a number. A sample bounds the time.
_SAMPLED_LEVELS = 100


def spell_numbers(levels: np.ndarray) -> bool:
    """Whether any text in a sample of these can be parsed as a number."""
    return bool(find_spellings(levels[:: len(levels) // _SAMPLED_LEVELS + 1]))


def find_spellings(levels: np.ndarray) -> Spellings:
    spellings: Spellings = defaultdict(list)
    for level in levels.tolist():
        text = level.strip().lower()
        if _NUMBER.fullmatch(text):
            spellings[int(text) if _WHOLE.fullmatch(text) else float(text)].append(level)
        elif text in ("true", "false"):
            spellings[text].append(level)
    return dict(spellings)


def numbers_as_levels(column: Column, spellings: Spellings, may_be_unseen: bool) -> Column:
    """The column as text, with the one level that each of its numbers was read from.

    With `may_be_unseen`, a number that is no level is an unseen one, and not an error.
    """
    is_boolean, column = column.is_boolean, column.compact()
    cells = column.values.astype(bool if is_boolean else object).tolist()
    texts = [_level(cell, spellings, column.kind == Kind.TEXT, may_be_unseen) for cell in cells]
    return Column(Kind.TEXT, np.array(texts, dtype=object), column.codes)


def _level(cell: Any, spellings: Spellings, is_beside_text: bool, may_be_unseen: bool) -> str:
    if isinstance(cell, str):
        return cell
    levels = spellings.get(str(cell).lower() if isinstance(cell, bool) else cell, [])
    if is_beside_text and (not levels or spell(cell) in levels):
        return spell(cell)
    if isinstance(cell, float) and abs(cell) >= EXACT_LIMIT:
        reason = "may have lost digits"
    elif len(levels) == 1:
        return levels[0]
    elif may_be_unseen and not levels:
        return spell(cell)
    else:
        reason = f"could be {levels[0]!r} or {levels[1]!r}" if levels else "is none of its levels"
    raise UnreadableValueError(
        f"it holds numbers, but held text in fit, and {cell} {reason}. Read it as text, with "
        "dtype=str in pandas.read_csv for example."
    )


def text_as_intervals(column: Column) -> Column:
    """Intervals as pandas prints them, spelt as their levels are. Other text stays as it is."""
    column = column.compact()
    matches = [_INTERVAL.fullmatch(str(text)) for text in column.values]
    texts = ["{}{}, {}{}".format(*match.groups()) for match in matches if match]
    if len(texts) < len(matches):
        return column
    return Column(Kind.INTERVALS, np.array(texts, dtype=object), column.codes)
