"""The values of X as shap's plots need them: to place and colour points, and as labels."""

import numpy as np

from .._input.column import Column, Kind
from .._input.schema import Schema
from .._input.source import Source
from .words import shorten, value_text

#: shap sorts a column of text, so a missing value there must be text too.
MISSING = "(missing)"
# The most characters of a value in a label. More would push the plot out of its figure.
_LABEL_LENGTH = 40
# Per kind of column, its number at 0 seconds and its unit in seconds: years, and hours of the day.
_SCALES = {Kind.DATES: (1970, 31_556_952), Kind.TIMES: (0, 3600)}


class _EscapedName(str):
    """A name with its dollar signs escaped, which is still found under the name itself."""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, str):
            return NotImplemented
        return _unescaped(self) == (_unescaped(other) if type(other) is type(self) else other)

    def __hash__(self) -> int:
        return hash(_unescaped(self))


class _Time(float):
    """A number, so that an axis gets the usual ticks, which is drawn as a date or a time."""

    __slots__ = ()
    kind: Kind

    def __str__(self) -> str:
        origin, unit = _SCALES[self.kind]
        return MISSING if self != self else value_text((self - origin) * unit, self.kind, 0)


class _Date(_Time):
    __slots__, kind = (), Kind.DATES


class _TimeOfDay(_Time):
    __slots__, kind = (), Kind.TIMES


_TIME_TYPES = {each.kind: each for each in (_Date, _TimeOfDay)}


def verbatim(name: str) -> str:
    """A name that equals the given one, but of which matplotlib reads no part as mathematics."""
    # It takes two dollar signs, and those of the value beside the name are always escaped.
    return _EscapedName(_escaped(name)) if name.count("$") > 1 or r"\$" in name else name


def shown_values(schema: Schema, source: Source) -> tuple[np.ndarray, np.ndarray | None]:
    """An explanation's `data`, and its `display_data` if that differs."""
    if source.matrix is not None and not source.columns:
        matrix = source.matrix
        return (matrix if isinstance(matrix, np.ndarray) else matrix.toarray()).astype(float), None
    by_feature = {j: _shown(schema, j, column) for j, column in source.pull(range(source.shape[1]))}
    data, labels = zip(*(by_feature[j] for j in sorted(by_feature)), strict=True)
    is_plain = all(each.dtype != object for each in labels)
    return np.column_stack(data), None if is_plain else np.column_stack(labels)


def _shown(schema: Schema, feature: int, column: Column) -> tuple[np.ndarray, np.ndarray]:
    kind = Kind(schema.kinds[feature])
    if kind.is_text or (column.kind.is_text and feature not in schema.notations):
        texts, labels = _by_level(column)
        # An ordered level is placed by its position.
        return schema.convert(feature, column) if feature in schema.orders else texts, labels
    numbers = schema.convert(feature, column) if column.kind.is_text else column.numbers()
    numbers = numbers.astype(np.float64)
    if kind not in _SCALES:
        return numbers, numbers
    origin, unit = _SCALES[kind]
    numbers = origin + numbers / unit
    return numbers, np.fromiter(map(_TIME_TYPES[kind], numbers.tolist()), object, len(numbers))


def _by_level(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """Each row's text, and its label."""
    column = column.compact()
    texts = [*map(str, column.values), MISSING]
    labels = [_escaped(shorten(text, _LABEL_LENGTH)) for text in texts]
    # shap's bar plot cuts the last zeros off any value, so "A100" would read "A1".
    guarded = [f"{label} " if label.endswith("0") else label for label in labels]
    return np.array(texts, object)[column.codes], np.array(guarded, object)[column.codes]


def _escaped(text: str) -> str:
    return text.replace("$", r"\$")


def _unescaped(text: str) -> str:
    return text.replace(r"\$", "$")
