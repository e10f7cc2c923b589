"""The levels (distinct values) of a categorical column, and the encoding of values as codes."""

import math
from enum import IntFlag
from itertools import repeat
from typing import Any

import numpy as np

from .._core.common.cluster import Cluster
from .column import Column, Kind
from .lazy import lazy
from .python_values import PLAIN_TYPES, UnreadableValueError, from_cells
from .spelling import Spellings, find_spellings

#: Whole numbers that span no more than this are counted and looked up in a table, not sorted.
_MAX_LOOKUP_SPAN = 2**20
#: float32 represents integers exactly only up to this value.
_FLOAT32_LIMIT = 2**24
#: Up to this many values, looking each up in a dict is faster than NumPy's calls.
_MAX_DICT_VALUES = 32


class LevelFlag(IntFlag):
    """What a model knows of a column's levels. The numbers are saved with models."""

    #: An unseen level has a code of its own, after the last level's. Else it counts as missing.
    UNSEEN_APART = 1
    #: Nearly all training rows had common levels, so a batch of mostly new levels gets a warning.
    CLOSED = 2
    #: Some training levels were dropped, because they act as unseen ones.
    PRUNED = 4
    #: Some of the dropped levels were strings that look like numbers.
    PRUNED_NUMBERS = 8
    #: Free text, of which only common texts are levels. All others count as missing, in `fit` too.
    COMMON_ONLY = 16


def learn_levels(column: Column, rows: np.ndarray | None = None) -> np.ndarray:
    """The distinct values of the given rows, sorted, in a type that depends on them alone.

    That is `object` for strings, int64 (or else uint64) for whole numbers, and otherwise float64.
    """
    if column.are_levels:
        return column.values if rows is None else column.present(rows)
    values = column.present(rows)
    if column.kind.is_text:
        # Unlike a set, a dict keeps the order of a sorted dictionary, which then sorts at once.
        return np.array(sorted(dict.fromkeys(values.tolist())), dtype=object)
    if values.dtype.kind == "O":
        if any(float(value) != value for value in values):
            raise UnreadableValueError(
                "its levels do not fit one 64-bit type, and would be merged. Pass them as text."
            )
        values = values.astype(np.float64)
    if len(values) == 0:
        return np.empty(0, dtype=np.int64)
    values = _whole_if_possible(np.ascontiguousarray(values))
    low, high = values.min().item(), values.max().item()
    if values.dtype == np.int64 and high - low < _MAX_LOOKUP_SPAN:
        return np.flatnonzero(np.bincount(values - low if low else values)) + low
    values = np.sort(values)
    return values[np.append(True, values[1:] != values[:-1])]


def pool_levels(levels: np.ndarray, kind: Kind, cluster: Cluster) -> np.ndarray:
    """What `learn_levels` would give for the rows of all workers, from what it gave each."""
    if cluster.size == 1:
        return levels
    return merge_levels(cluster.gather(levels), kind)


def merge_levels(parts: list[np.ndarray], kind: Kind) -> np.ndarray:
    parts = [part for part in parts if len(part)]
    if not parts:
        return np.empty(0, object if kind.is_text else np.int64)
    if len({part.dtype for part in parts}) > 1:
        return learn_levels(from_cells([level for part in parts for level in part.tolist()]))
    return learn_levels(Column(kind, np.concatenate(parts)))


def _whole_if_possible(values: np.ndarray) -> np.ndarray:
    if np.can_cast(values.dtype, np.int64):
        return values.astype(np.int64, copy=False)
    if values.dtype.kind == "u" or (np.floor(values) == values).all():
        low, high = values.min().item(), values.max().item()
        if low >= -(2**63) and high < 2**63:
            return values.astype(np.int64)
        if low >= 0 and high < 2**64:
            return values.astype(np.uint64)
    # Adding zero turns -0.0 into 0.0.
    return values.astype(np.float64) + 0.0


class Encoder:
    """Gives each value the position of its level, -1 if it is missing, and else `unseen`."""

    def __init__(
        self, kind: Kind, levels: np.ndarray, cuts_fractions: bool = False, unseen: int = -1
    ) -> None:
        self.unseen = unseen
        self.kind = kind
        self.cuts_fractions = cuts_fractions
        self.levels = levels
        self.dtype = np.min_scalar_type(-len(levels) - 1)

    @lazy
    def code_of(self) -> dict[Any, int]:
        """A dict from Python value to code. It is empty if matching needs more than equality."""
        if not self.matches_by_equality:
            return {}
        return dict(zip(self.levels.tolist(), range(len(self.levels)), strict=True))

    @property
    def matches_by_equality(self) -> bool:
        return self.kind.is_text or self._is_small_and_whole

    @lazy
    def spellings(self) -> Spellings:
        return find_spellings(self.levels)

    def find(self, cell: Any) -> int | None:
        """The code of one Python value, or None if it takes `encode` to tell."""
        if cell is None:
            return -1
        if type(cell) is str:
            return self.code_of.get(cell, self.unseen) if self.kind == Kind.TEXT else None
        if type(cell) in PLAIN_TYPES:
            if cell != cell:
                return -1
            if self.kind == Kind.NUMBERS and self._is_small_and_whole:
                level = math.modf(cell)[1] if self.cuts_fractions else cell
                return self.code_of.get(level, self.unseen)
        return None

    def encode(self, column: Column) -> np.ndarray:
        """The code of each row of a column that is of this encoder's kind."""
        values = column.values
        if values is self.levels and column.codes is not None:
            return column.codes.astype(self.dtype)
        if self.cuts_fractions and values.dtype.kind in "fO":
            values = np.trunc(values.astype(np.float64))
        codes = self._encode_values(values)
        if self.unseen >= 0:
            codes[(codes < 0) & (values == values)] = self.unseen
        if column.codes is None:
            return codes
        return np.append(codes, self.dtype.type(-1)).take(column.codes)

    def _encode_values(self, values: np.ndarray) -> np.ndarray:
        if len(self.levels) == 0:
            return np.full(len(values), -1, dtype=self.dtype)
        if self.kind.is_text or (len(values) <= _MAX_DICT_VALUES and self._is_small_and_whole):
            found = map(self.code_of.get, values.tolist(), repeat(-1))
            return np.fromiter(found, dtype=self.dtype, count=len(values))
        if values.dtype.kind == "O":
            exact = {level: code for code, level in enumerate(self.levels.tolist())}
            return np.array([exact.get(value, -1) for value in values], dtype=self.dtype)
        if self._is_small_and_whole and self._table is not None and values.dtype != np.uint64:
            return self._look_up(np.ascontiguousarray(values), self._table)
        if values.dtype.kind == "f" or self.levels.dtype.kind == "f":
            return self._search_floats(values)
        cast = values.astype(self.levels.dtype)
        codes = self._search(self.levels, cast)
        codes[(cast < 0) != (values < 0)] = -1
        return codes

    @lazy
    def _is_small(self) -> bool:
        levels = self.levels
        return len(levels) == 0 or (levels[0] > -_FLOAT32_LIMIT and levels[-1] < _FLOAT32_LIMIT)

    @lazy
    def _is_small_and_whole(self) -> bool:
        """Whether the levels are integers that every numeric type represents exactly."""
        return self.levels.dtype == np.int64 and self._is_small

    @lazy
    def _table(self) -> np.ndarray | None:
        """A lookup table of codes, indexed by value - first level + 1. Both ends hold -1."""
        offsets = self.levels - (self.levels[0] - 1)
        if offsets[-1] > _MAX_LOOKUP_SPAN:
            return None
        table = np.full(offsets[-1] + 2, -1, dtype=self.dtype)
        table[offsets] = np.arange(len(offsets))
        return table

    def _look_up(self, values: np.ndarray, table: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            whole = values.astype(np.int64, copy=False)
        codes = table.take(whole - (self.levels[0] - 1), mode="clip")
        if values.dtype.kind == "f":
            np.putmask(codes, whole != values, -1)
        return codes

    @lazy
    def matches_in_float32(self) -> bool:
        """Whether to compare in float32, so that 0.1 matches in either float type.

        That is done only if the levels stay distinct in float32.
        """
        if self.kind != Kind.NUMBERS or self.levels.dtype.kind != "f" or not self._is_small:
            return False
        return bool(np.diff(self.levels.astype(np.float32)).all())

    def _search_floats(self, values: np.ndarray) -> np.ndarray:
        """Round the levels as the values were rounded, so that a cast to floats loses no match."""
        dtype = np.float32 if values.dtype == np.float32 or self.matches_in_float32 else np.float64
        with np.errstate(over="ignore"):
            levels, values = self.levels.astype(dtype, copy=False), values.astype(dtype, copy=False)
        codes = self._search(levels, values)
        is_unsure = (codes + 1 < len(levels)) & (levels.take(codes + 1, mode="clip") == values)
        if is_unsure.any():
            raise UnreadableValueError(
                f"the {dtype.__name__} value {values[is_unsure][0]} could be any of several "
                f"levels. Pass it as {self.levels.dtype}, as in fit."
            )
        return codes

    def _search(self, levels: np.ndarray, values: np.ndarray) -> np.ndarray:
        positions = levels.searchsorted(values)
        is_found = levels.take(positions, mode="clip") == values
        return np.where(is_found, positions, -1).astype(self.dtype)
