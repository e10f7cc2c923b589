"""Names, levels and splits as short text."""

import textwrap
from typing import Any

import numpy as np

from .._core.tree import Tree
from .._data.column import Kind
from .._data.schema import Schema
from .._model.describe import feature_labels, left_levels, right_levels

#: The properties of a matplotlib text that is shown as it is, dollar signs and all.
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}
_LINE = 30
_LEVEL = 24
_LEVEL_LINES = 3


def shorten(text: str, length: int) -> str:
    """At most `length` printable characters. Both ends stay, since similar names differ there."""
    text = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}…{text[-((length - 1) // 2) :]}"


def wrapped_name(name: str) -> str:
    return textwrap.fill(shorten(name, 2 * _LINE - 4), _LINE)


def question(tree: Tree, index: int, schema: Schema) -> tuple[str, bool]:
    """What a split asks, and whether a yes goes left. Unless named, missing is a no."""
    split = tree.splits[index]
    feature, missing_left = split["feature"], bool(split["missing_left"])
    name, kind = wrapped_name(feature_labels(schema)[feature]), Kind(schema.kinds[feature])
    if split["categorical"]:
        left, right = left_levels(tree, index, schema), right_levels(tree, index, schema)
        yes_left = len(left) <= len(right)
        levels = schema.levels[feature][left if yes_left else right]
        test = _membership(levels, kind) if len(levels) else None
    else:
        yes_left = bool(split["threshold"] < np.inf)
        test = f"≤ {_value(split['threshold'], kind)}" if yes_left else None
    has_missing = missing_left == yes_left
    if test is None:
        return f"{name}\nis missing" if has_missing else f"{name}\nnever", yes_left
    if has_missing:
        test += ("\n" if len(test) > _LINE // 2 else " ") + "or missing"
    return f"{name}\n{test}", yes_left


def _membership(levels: np.ndarray, kind: Kind) -> str:
    words = [
        shorten(_level(level, kind), _LEVEL) for level in levels[: _LEVEL_LINES * _LINE].tolist()
    ]
    if len(levels) == 1:
        return f"= {words[0]}"
    lines = [f"in {{{words[0]}"]
    for shown, word in enumerate(words[1:], 1):
        if len(lines[-1]) + len(word) + 2 <= _LINE:
            lines[-1] += f", {word}"
        elif len(lines) < _LEVEL_LINES:
            lines[-1] += ","
            lines.append(word)
        else:
            lines[-1] += ","
            lines.append(f"and {len(levels) - shown:,} more")
            break
    return "\n".join(lines) + "}"


def _level(level: Any, kind: Kind) -> str:
    if kind.is_text:
        return level if level.strip() else repr(level)
    return str(level) if kind == Kind.NUMBERS else _value(level, kind)


def _value(value: float, kind: Kind) -> str:
    if kind == Kind.DATES and abs(value) < 1e12:
        instant = np.datetime64(round(value * 1000), "ms")
        return str(np.datetime_as_string(instant, unit="auto")).replace("T", " ")
    if kind == Kind.TIMES and 0 <= value < 86_400:
        return str(np.datetime64(int(value), "s")).partition("T")[2]
    # Large values, such as identifiers, differ in their last digits.
    number = f"{value:,.1f}".removesuffix(".0") if 1e4 <= abs(value) < 1e15 else f"{value:.5g}"
    return f"{number} s" if kind in (Kind.DATES, Kind.DURATIONS, Kind.TIMES) else number
