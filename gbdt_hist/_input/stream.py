"""Data that is read a batch at a time, as often as is needed, and must not change meanwhile."""

import copy
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from .._core.data.reader import Reader
from .._core.data.row_hashes import hash_column
from .batch_readers import open_reader
from .column import Column
from .names import check_unique
from .source import Source, count_rows, open_source
from .table import Table

#: Values in a batch: 8 MB of float64, enough to amortise the Python overhead of a batch.
BATCH_VALUES = 2**20
#: The minimum amortises the Python overhead of each column. The maximum bounds memory: polars
#: queues several batches, and copies row groups together to fill long ones.
MIN_BATCH_ROWS, MAX_BATCH_ROWS = 2**12, 2**16
#: A reader may buffer this many batches anyway, so a table that small is read with all its columns.
_FEW_BATCHES = 8

#: Takes a label and a total, and gives a progress bar that yields a function to advance it.
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], Any]]]


class Batch(NamedTuple):
    rows: slice
    #: The batch in the reader's own frame type.
    frame: Any
    source: Source


class Stream:
    """The columns `columns` of a dataset or a lazy frame. Messages call it `name`."""

    def __init__(self, X: Any, name: str, progress: Progress) -> None:
        self.reader, self.name, self._progress = open_reader(X, name), name, progress
        check_unique(self.reader.columns)
        self.columns = [each for each in self.reader.columns if each not in self.reader.index]
        self.n_rows = self.reader.n_rows
        count_rows(self)  # This raises if there are no rows, or too many.
        #: Extra columns that every pass reads, so that their checksums reveal reordered rows.
        self.checked_columns: list[str] = []
        self._checksums: dict[str, int] = {}

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.columns)

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, column: str) -> Any:
        """One whole column, for a splitter or a callback."""
        if not isinstance(column, str):
            raise TypeError(f"{self.name} is read in batches, so only a name can index it.")
        return self.collect([column])[column]

    def select(self, columns: list[str]) -> "Stream":
        chosen = copy.copy(self)
        chosen.columns = columns
        count_rows(chosen)
        return chosen

    def collect(self, columns: list[str], rows: np.ndarray | None = None) -> Any:
        """A frame of these columns, with the given rows or all."""
        distinct, order = (None, None) if rows is None else np.unique(rows, return_inverse=True)
        pieces: dict[str, list[Any]] = {name: [] for name in columns}
        for span, frame, source in self.read(columns, together=False):
            if distinct is not None:
                first, stop = distinct.searchsorted([span.start, span.stop])
                frame = _take(frame, distinct[first:stop] - span.start)
            for name in source.labels or ():
                pieces[name].append(frame[name])
        frame = self.reader.frame_of({name: self.reader.join(pieces.pop(name)) for name in columns})
        return frame if order is None else _take(frame, order)

    def read(self, columns: list[str], together: bool) -> Iterator[Batch]:
        """One pass. Unless the columns are wanted `together`, it may read a few at a time."""
        size = round((1 if together else self.reader.column_share) * len(self.reader.columns))
        size = max(size, _FEW_BATCHES * BATCH_VALUES // self.n_rows, 1)
        with self._progress(f"Reading {self.name}", self.n_rows * len(columns)) as advance:
            for first in range(0, len(columns), size):
                for batch in self._read_together(columns[first : first + size]):
                    yield batch
                    advance(batch.source.shape[0] * batch.source.shape[1])

    def _read_together(self, columns: list[str]) -> Iterator[Batch]:
        names = list(dict.fromkeys([*columns, *self.checked_columns]))
        checksums, start = np.zeros(len(names), np.uint64), 0
        for frame in self._frames(names):
            if (stop := start + len(frame)) > self.n_rows:
                raise self._changed(f"it had {self.n_rows:,} rows, and now has more")
            whole = open_source(frame, self.name, features=set(names))
            opened = dict(whole.pull(range(len(names))))
            checksums += [_checksum(opened[j], start) for j in range(len(names))]
            own = {j: opened[j] for j in range(len(columns))}
            source = Source((len(frame), len(columns)), None, own, columns)
            yield Batch(slice(start, stop), frame, source)
            start = stop
        if start < self.n_rows:
            raise self._changed(f"it had {self.n_rows:,} rows, and now has {start:,}")
        for name, checksum in zip(names, checksums.tolist(), strict=True):
            if self._checksums.setdefault(name, checksum) != checksum:
                raise self._changed(f"column {name!r} now has other values, or another order")

    def _frames(self, names: list[str]) -> Iterator[Any]:
        n_rows = min(max(BATCH_VALUES // len(names), MIN_BATCH_ROWS), MAX_BATCH_ROWS)
        try:
            yield from filter(len, self.reader.frames(names, n_rows))
        except ValueError as error:
            # A reader that has kept a file's footer takes the rewritten file for a damaged one.
            if self._checksums.keys() >= set(names):
                raise self._changed(f"it can no longer be read ({error})") from error
            raise

    def _changed(self, how: str) -> ValueError:
        return ValueError(
            f"{self.name} changed between two passes over it: {how}. Either a file was rewritten, "
            "or the query gives other rows or another order each time, as a sample, a join or a "
            "grouping may. Sort it by a unique key, or write it to Parquet and pass that."
        )


def _checksum(column: Column, first_row: int) -> np.uint64:
    """A checksum of part of a column. The sum over all batches does not depend on their sizes."""
    if column.kind.is_text:
        hashes = np.fromiter(map(hash, column.values), np.float64, len(column.values))
        column = Column(column.kind, hashes, column.codes)
    table = Table(len(column), np.full(1, -1), columns={0: column.numbers()})
    return np.uint64(hash_column(Reader(table, np.zeros(1, np.int32)), first_row))


def _take(frame: Any, rows: np.ndarray) -> Any:
    return frame.take(rows) if hasattr(frame, "take") else frame[rows]
