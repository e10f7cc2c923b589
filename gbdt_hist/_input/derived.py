"""Features that are derived from a user's column: calendar parts of dates, and words of text.

They follow the user's columns in a table, and splits number them so. Words are the last, and are
held in the table's sparse matrix.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._core.common.threads import Team
from .._core.data.calendar_parts import calendar_parts, parts_of_instant
from .._core.data.words import MAX_COUNT, count_words, split_words
from . import ragged, state
from .column import Column, Kind, spell
from .lazy import lazy
from .table import Table
from .zones import local_seconds, offset_at, open_zone

# Up to this many rows, filling each in Python is faster than building a sparse matrix.
_FEW_ROWS = 32


class Part(IntEnum):
    """What a feature takes from its column. The numbers are saved with models."""

    #: Monday is 0.
    WEEKDAY = 0
    DAY_OF_MONTH = 1
    DAYS_LEFT_IN_MONTH = 2
    MONTH = 3
    #: As in a leap year, so 1 March is always 61.
    DAY_OF_YEAR = 4
    HOUR = 5
    MINUTE = 6
    #: In minutes since midnight.
    TIME = 7
    #: The number of words, or missing where the text is missing.
    NUMBER_OF_WORDS = 8
    #: How often the text has one word.
    WORD = 9

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


class Feature(NamedTuple):
    """A derived feature. The sort order of these tuples is their order in a table."""

    part: Part
    column: int
    word: str = ""


class Values(NamedTuple):
    """Some features of one column, for all stored rows."""

    dense: dict[Feature, np.ndarray]
    words: list[Feature]
    #: Rows by `words`, or None if there are none.
    counts: sparse.csr_array | None = None


@dataclass(frozen=True)
class Derived:
    features: tuple[Feature, ...] = ()
    #: For each date column, the name of the time zone in which its calendar parts are computed.
    zones: dict[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.features)

    @lazy
    def columns(self) -> tuple[int, ...]:
        """Per feature, the user's column."""
        return tuple(feature.column for feature in self.features)

    @lazy
    def parts(self) -> dict[int, dict[Part, int]]:
        """By column of dates, the position in `features` of each of its parts."""
        parts: dict[int, dict[Part, int]] = {}
        for position, (part, column, _) in enumerate(self.features):
            if part < Part.NUMBER_OF_WORDS:
                parts.setdefault(column, {})[part] = position
        return parts

    @lazy
    def words(self) -> dict[int, dict[str | None, int]]:
        """By column of text, the position of each word. None stands for the number of words."""
        words: dict[int, dict[str | None, int]] = {}
        for position, (part, column, word) in enumerate(self.features):
            if part >= Part.NUMBER_OF_WORDS:
                words.setdefault(column, {})[word if part == Part.WORD else None] = position
        return words

    @lazy
    def _vocabularies(self) -> dict[int, dict[str, int]]:
        """By column of text, its words numbered from 0."""
        return {
            column: {word: number for number, word in enumerate(filter(None, positions))}
            for column, positions in self.words.items()
        }

    def take(self, positions: Iterable[int]) -> "Derived":
        features = tuple(self.features[position] for position in positions)
        return Derived.of(features, self.zones)

    @classmethod
    def of(cls, features: Iterable[Feature], zones: Mapping[int, str]) -> "Derived":
        """Build from the features, sorted, keeping only the time zones that they need."""
        ordered = tuple(sorted(features))
        columns = sorted({each.column for each in ordered if each.part < Part.NUMBER_OF_WORDS})
        return cls(ordered, {column: zones[column] for column in columns})

    def extend(self, table: Table, texts: Iterable[tuple[int, Column]]) -> Table:
        """The table of the user's columns, with these features. `texts` are those of `words`."""
        if table.n_rows <= _FEW_ROWS and not sparse.issparse(table.matrix):
            return self._extend_by_row(table, texts)
        all_values = [
            calendar_values(column, table.columns[column], self.zones[column], list(parts), Team(1))
            for column, parts in self.parts.items()
        ]
        for column, text in texts:
            counts, lengths = count_in_rows(text, self._vocabularies[column], False, Team(1))
            features = [self.features[position] for position in self.words[column].values()]
            dense = {each: lengths for each in features[:1] if each.part != Part.WORD}
            all_values.append(Values(dense, features[len(dense) :], counts))
        return with_values(table, all_values)

    def _extend_by_row(self, table: Table, texts: Iterable[tuple[int, Column]]) -> Table:
        first, cells = table.n_features, {j: table.columns[j].tolist() for j in self.parts}
        for column, text in texts:
            values, codes = _texts(text)
            cells[column] = [None if code < 0 else values[code] for code in codes.tolist()]
        matrix = np.zeros((table.n_rows, first + len(self)))
        if table.matrix is not None:
            matrix[:, :first] = table.matrix
        for row, *own in zip(matrix[:, first:], *cells.values(), strict=True):
            self.fill_row(row, dict(zip(cells, own, strict=True)))
        n_levels = np.append(table.n_levels, np.full(len(self), -1, table.n_levels.dtype))
        return Table(table.n_rows, n_levels, matrix, table.columns, derived_from=self.columns)

    def fill_row(self, row: np.ndarray, cells: Mapping[int, float | str | None]) -> None:
        """Set these features of one row, which are zeros. `cells` has its seconds and texts."""
        for column, cell in cells.items():
            if isinstance(cell, float):
                values = parts_of_instant(cell + offset_at(cell, self.zones[column]))
                for part, position in self.parts[column].items():
                    row[position] = values[part]
                continue
            positions, words = self.words[column], split_words(cell or "")
            counts: dict[int, int] = {}
            for word in filter(positions.__contains__, words):
                counts[positions[word]] = counts.get(positions[word], 0) + 1
            for position, count in counts.items():
                row[position] = count if count < MAX_COUNT else MAX_COUNT
            if None in positions:
                row[positions[None]] = np.nan if cell is None else len(words)

    def to_state(self) -> dict[str, np.ndarray]:
        if not self.features:
            return {}
        return {
            "derived_columns": np.array(self.columns, np.int64),
            "derived_parts": np.array([each.part for each in self.features], np.uint8),
            **state.pack_text("derived_words", [each.word for each in self.features]),
            **state.pack_text("derived_zones", [self.zones[j] for j in sorted(self.zones)]),
        }

    @classmethod
    def from_state(cls, saved: Mapping[str, np.ndarray], kinds: np.ndarray) -> "Derived":
        """What `to_state` described, for columns of these kinds. Anything else is a ValueError."""
        if "derived_columns" not in saved:
            return cls()
        parts = map(Part, state.field(saved, "derived_parts", "uint8").tolist())
        columns = state.field(saved, "derived_columns", "int64").tolist()
        words, zones = (state.unpack_text(saved, f"derived_{key}") for key in ("words", "zones"))
        features = tuple(Feature(*each) for each in zip(parts, columns, words, strict=True))
        for part, column, word in features:
            kind = Kind.DATES if part < Part.NUMBER_OF_WORDS else Kind.TEXT
            is_known = 0 <= column < len(kinds) and kinds[column] == kind
            if not is_known or bool(word) != (part == Part.WORD):
                raise ValueError("The schema has a derived feature that its column cannot give.")
        if list(features) != sorted(set(features)):
            raise ValueError("The schema's derived features are not sorted and distinct.")
        for zone in zones:
            open_zone(zone)
        return cls(features, dict(zip(sorted(cls(features).parts), zones, strict=True)))


def calendar_values(
    column: int, instants: np.ndarray, zone: str, parts: list[Part], team: Team
) -> Values:
    values = calendar_parts(local_seconds(instants, zone), bytes(parts), team)
    return Values({Feature(part, column): own for part, own in zip(parts, values, strict=True)}, [])


def count_in_rows(
    column: Column, vocabulary: dict[str, int], adds_words: bool, team: Team
) -> tuple[sparse.csr_array, np.ndarray]:
    """Rows by the vocabulary's words, and each row's number of words. Equal texts are read once."""
    texts, codes = _texts(column)
    texts.append("")  # Missing values have the code -1, which indexes this last entry.
    (counts, numbers, offsets), lengths = count_words(texts, vocabulary, adds_words, team)
    lengths[-1] = np.nan
    shape = len(texts), len(vocabulary)
    matrix = sparse.csr_array((counts, numbers, ragged.narrow(offsets)), shape)
    return matrix[codes], lengths[codes]


def _texts(column: Column) -> tuple[list[str], np.ndarray]:
    """The texts of a column, and each row's position among them."""
    if column.kind == Kind.TEXT and column.codes is not None:
        return column.spelt().values.tolist(), column.codes
    column = column.compact()  # It is blank, or a CSV reader took its texts for numbers.
    assert column.codes is not None
    return list(map(spell, column.values.tolist())), column.codes


def with_values(table: Table, all_values: list[Values]) -> Table:
    """The table of the user's columns, followed by the derived features in their order."""
    dense = {feature: own for each in all_values for feature, own in each.dense.items()}
    features, first = sorted(dense), table.n_features
    columns = table.columns | {first + k: dense[feature] for k, feature in enumerate(features)}
    matrix = table.matrix
    if worded := sorted((each for each in all_values if each.words), key=lambda v: v.words[0]):
        blocks = [each.counts for each in worded if each.counts is not None]
        n_stored = blocks[0].shape[0]
        if isinstance(matrix, np.ndarray):
            columns = dict(enumerate(matrix.T)) | columns
        before = sparse.csr_array((n_stored, first + len(features)), dtype=np.uint8)
        if sparse.issparse(matrix):
            blocks, before = [before[:, first:], *blocks], matrix
        matrix = sparse.hstack([before, *blocks], "csr")
        features += [word for each in worded for word in each.words]
    return replace(
        table,
        n_levels=np.append(table.n_levels, np.full(len(features), -1, table.n_levels.dtype)),
        matrix=matrix,
        columns=columns,
        derived_from=tuple(feature.column for feature in features),
    )
