"""Names, levels and splits as short text."""

import textwrap
from typing import Any

import numpy as np

from .._core.common.tree import Tree
from .._input.column import Dtype, Kind
from .._input.levels import LevelFlag
from .._input.schema import Schema
from .._model.describe import sends_unseen_left, sent_left, sent_right, split_label
from .derived import derived_test

#: The properties of a matplotlib text that is shown as it is, dollar signs and all.
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}
_LINE = 30
_LEVEL = 24
_LEVEL_LINES = 3
# The values, and the terms, that a leaf shows.
_LEAF_ITEMS = 5
# With the usual five, these tell any two doubles apart.
_MOST_EXTRA_DIGITS = 12


def shorten(text: str, length: int) -> str:
    """At most `length` printable characters. Both ends stay, since similar names differ there."""
    text = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}…{text[-((length - 1) // 2) :]}"


def wrapped_name(name: str) -> str:
    return textwrap.fill(shorten(name, 2 * _LINE - 4), _LINE)


def question(tree: Tree, index: int, schema: Schema, all_splits: np.ndarray) -> tuple[str, bool]:
    """What a split asks, and whether a yes goes left. Unless named, missing is a no.

    Its threshold reads unlike any other that `all_splits` have on the feature.
    """
    split = tree.splits[index]
    feature, missing_left = split["feature"], bool(split["missing_left"])
    name, kind = wrapped_name(split_label(schema, feature)), _kind_of(schema, feature)
    is_boolean = schema.dtypes[schema.owners[feature]] == Dtype.BOOLEAN
    test: str | None
    if feature >= schema.n_features:
        derived = schema.derived.features[feature - schema.n_features]
        test, yes_left = derived_test(derived, split["threshold"], shorten(derived.word, _LEVEL))
        if derived.word:  # A missing text has no word, so no count is missing.
            return f"{wrapped_name(split_label(schema, derived.column))}\n{test}", yes_left
    elif split["categorical"]:
        left, right = sent_left(tree, index, schema), sent_right(tree, index, schema)
        yes_left = len(left) <= len(right)
        if schema.has_flag(feature, LevelFlag.PRUNED):
            # The levels that the model dropped cannot be listed.
            yes_left = not sends_unseen_left(tree, index, schema)
        levels = schema.levels[feature][left if yes_left else right]
        if is_boolean and len(levels) == 1:
            test = "is true" if levels[0] else "is false"
        else:
            test = _membership(levels, kind, schema.levels[feature]) if len(levels) else None
    elif feature in schema.orders:
        levels = schema.orders[feature].levels
        n_left = np.count_nonzero(np.arange(len(levels)) <= split["threshold"])
        yes_left = bool(n_left < len(levels))
        test = f"≤ {_level(levels[n_left - 1], kind, np.sort(levels))}" if yes_left else None
    elif is_boolean and 0 <= split["threshold"] < 1:
        yes_left, test = False, "is true"
    else:
        yes_left = bool(split["threshold"] < np.inf)
        others = np.unique(all_splits["threshold"][all_splits["feature"] == feature])
        test = f"≤ {_distinct(split['threshold'], kind, others)}" if yes_left else None
    has_missing = missing_left == yes_left
    if split["zero_is_missing"]:
        test = f"{test or 'is a number'} {'or' if has_missing else 'and not'} 0"
    if test is None:
        return f"{name}\nis missing" if has_missing else f"{name}\nnever", yes_left
    if has_missing:
        test += ("\n" if len(test) > _LINE // 2 else " ") + "or missing"
    return f"{name}\n{test}", yes_left


def leaf_text(values: np.ndarray, terms: np.ndarray, count: int, schema: Schema) -> str:
    """What a leaf adds: a value for each output, and then its linear terms."""
    shown = [f"{value:+.4g}" for value in values[:_LEAF_ITEMS]]
    shown += [f"and {len(values) - len(shown):,} more"] * (len(values) > len(shown))
    lines = [f"{', '.join(shown)}  ({count:,} rows)"]
    for term in terms[:_LEAF_ITEMS]:
        feature = term["feature"]
        name = shorten(split_label(schema, feature), _LEVEL)
        centre = value_text(term["centre"], _kind_of(schema, feature), 0)
        shift = f"+ {centre[1:]}" if centre.startswith("-") else f"- {centre}"
        output = f"output {term['output']}: " * (len(values) > 1)
        lines.append(f"{output}{term['slope']:+.3g} * ({name} {shift})")
    lines += [f"and {len(terms) - _LEAF_ITEMS:,} more terms"] * (len(terms) > _LEAF_ITEMS)
    return "\n".join(lines)


def _kind_of(schema: Schema, feature: int) -> Kind:
    return Kind(schema.kinds[feature]) if feature < schema.n_features else Kind.NUMBERS


def _membership(levels: np.ndarray, kind: Kind, all_levels: np.ndarray) -> str:
    first = levels[: _LEVEL_LINES * _LINE].tolist()
    words = [_level(level, kind, all_levels) for level in first]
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


def _level(level: Any, kind: Kind, all_levels: np.ndarray) -> str:
    if kind.is_text:
        return shorten(level if level.strip() else repr(level), _LEVEL)
    return str(level) if kind == Kind.NUMBERS else _distinct(level, kind, all_levels)


def _distinct(value: float, kind: Kind, values: np.ndarray) -> str:
    """One of the sorted `values`, with enough digits to tell it from its neighbours."""
    position = values.searchsorted(value)
    nearby = values[max(position - 1, 0) : position + 2].tolist()
    for extra in range(_MOST_EXTRA_DIGITS + 1):
        text = value_text(value, kind, extra)
        if [value_text(each, kind, extra) for each in nearby].count(text) == 1:
            break
    return text


def value_text(value: float, kind: Kind, extra: int) -> str:
    """Times take microseconds for one `extra` digit, and are plain seconds beyond that."""
    if kind == Kind.DATES and abs(value) < 1e12 and extra <= 1:
        instant = np.datetime64(round(value * 1e6) if extra else round(value * 1e3) * 1000, "us")
        return str(np.datetime_as_string(instant, unit="auto")).replace("T", " ")
    if kind == Kind.TIMES and 0 <= value < 86_400 and extra <= 1:
        time = np.datetime64(int(value * 1e6), "us") if extra else np.datetime64(int(value), "s")
        return str(time).partition("T")[2]
    # Large values, such as identifiers, differ in their last digits.
    if 1e4 <= abs(value) < 1e15:
        number = f"{value:,.{1 + extra}f}".rstrip("0").removesuffix(".")
    else:
        number = f"{value:.{5 + extra}g}"
    return f"{number} s" if kind in (Kind.DATES, Kind.DURATIONS, Kind.TIMES) else number
