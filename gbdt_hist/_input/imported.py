"""LightGBM reads a pandas category column by its values in a frame, but by codes in an array."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from .._core.common.threads import Team
from . import state
from .column import Column, Dtype, Kind
from .lazy import lazy
from .names import unreadable
from .python_values import UnreadableValueError
from .schema import Schema
from .source import Source
from .table import Table

_PREFIX = "pandas_"


@dataclass(frozen=True, eq=False)
class CodedSchema(Schema):
    """The schema of a LightGBM model that was trained on pandas category columns."""

    #: Per category column, its levels in the order of pandas' codes.
    categories: dict[int, np.ndarray] = field(default_factory=dict)
    #: The category columns whose codes LightGBM compares as numbers.
    ordered: frozenset[int] = frozenset()

    def to_state(self) -> dict[str, np.ndarray]:
        ordered = np.array(sorted(self.ordered), np.int64)
        own = state.pack_levels(self.categories) | {"ordered": ordered}
        return super().to_state() | {_PREFIX + key: array for key, array in own.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        return with_saved_categories, (Schema(**_fields(self)), self.to_state())

    def table(self, source: Source, team: Team | None = None) -> Table:
        if source.labels is not None:
            return super().table(source)
        columns = dict(source.pull(self.categories))
        has_text = any(column.kind.is_text for column in columns.values())
        for feature, column in columns.items():
            if column.kind == Kind.NUMBERS and not column.is_blank():
                try:
                    columns[feature] = self._decode(feature, column.numbers(), has_text)
                except UnreadableValueError as error:
                    raise unreadable(error, feature, self.names) from None
        return super().table(replace(source, columns=source.columns | columns), team)

    def _decode(self, feature: int, numbers: np.ndarray, has_text: bool) -> Column:
        """The levels that pandas' codes stand for."""
        levels, kind = self.categories[feature], Kind(self.kinds[feature])
        codes = np.trunc(numbers.astype(np.float64))
        if feature in self._ambiguous:
            # Input that LightGBM could not read, or a level that is no code, shows a mix-up.
            strays = numbers[(codes < -1) | (codes >= len(levels))]
            if has_text or np.isin(strays, levels).any():
                raise UnreadableValueError(
                    "it seems to hold the values of a category column, but in an array or a list "
                    "LightGBM's model takes their codes. Pass a frame, or .cat.codes for every "
                    "category column."
                )
        if feature in self.ordered:
            codes = codes.clip(0, len(levels) - 1)
        codes = np.where((codes >= 0) & (codes < len(levels)), codes, -1).astype(np.int32)
        return Column(kind, levels, codes, is_category=True)

    @lazy
    def _ambiguous(self) -> frozenset[int]:
        """The columns whose levels are numbers other than their own codes."""
        return frozenset(
            feature
            for feature, levels in self.categories.items()
            if levels.dtype != object and (levels != np.arange(len(levels))).any()
        )


def with_categories(
    schema: Schema, categories: dict[int, np.ndarray], ordered: Collection[int]
) -> Schema:
    if not categories:
        return schema
    return CodedSchema(**_fields(schema), categories=categories, ordered=frozenset(ordered))


def with_saved_categories(schema: Schema, saved: Mapping[str, np.ndarray]) -> Schema:
    """The schema with the categories that `to_state` saved. Format version 1 has none."""
    own = {key.removeprefix(_PREFIX): saved[key] for key in saved if str(key).startswith(_PREFIX)}
    if not own:
        return schema
    categories = state.unpack_levels(own, schema.kinds)
    if not all(j in schema.levels and schema.dtypes[j] == Dtype.CATEGORY for j in categories):
        raise ValueError("The schema has pandas categories for a column of another type.")
    return with_categories(schema, categories, state.field(own, "ordered", "int64").tolist())


def _fields(schema: Schema) -> dict[str, Any]:
    return {each.name: getattr(schema, each.name) for each in fields(Schema)}
