"""The first pass of a fit over a stream, which reads all that the fit keeps in memory.

That is every argument that names a column, and every feature that is not plain numbers. Of the
other features it keeps a sample of the rows, and a hash of each row.
"""

import math
import mmap
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.common.threads import Team
from .._core.data.reader import Reader
from .._core.data.row_hashes import hash_rows
from .column import Column, Kind
from .levels import Encoder, learn_levels
from .python_values import from_cells
from .series import series_reader
from .source import Source
from .stream import Stream
from .streamed import StreamedColumns
from .table import Table


def read_first_pass(
    stream: Stream, kept: Collection[int], arguments: list[str], sample_rows: np.ndarray | None
) -> tuple[Source, dict[str, Any]]:
    """The features, and the columns that `arguments` names.

    The features in `kept` stay in memory even if they are plain numbers. Rows that are only scored
    need no sample and no hashes, and so have no `sample_rows`.
    """
    reader, names = stream.reader, stream.columns
    position = {name: feature for feature, name in enumerate(names)}
    is_streamed = [j not in kept and reader.has_numbers(name) for j, name in enumerate(names)]
    numbers = _Numbers(stream, np.flatnonzero(is_streamed).tolist(), sample_rows)
    others = [name for j, name in enumerate(names) if not is_streamed[j]]
    levels = {name: _Levels() for name in others if reader.has_plain_levels(name)}
    pieces: dict[str, list[Any]] = {n: [] for n in [*others, *arguments] if n not in levels}
    # Streamed columns are read first. Later passes verify their checksums, which then also detects
    # a change in the data while the other columns were read.
    order = [*(names[j] for j in numbers.features), *others, *arguments]
    for rows, frame, source in stream.read(order, together=False):
        own = {}
        for name, column in zip(source.labels or (), source.columns.values(), strict=True):
            if name in levels:
                levels[name].add(column)
            elif name in pieces:
                pieces[name].append(frame[name])
            else:
                own[position[name]] = column
        numbers.add(rows, own)
    columns = numbers.examples
    for name in others:
        if name in levels:
            columns[position[name]] = levels.pop(name).column()
        else:
            joined = reader.join(pieces.pop(name))
            columns[position[name]] = (series_reader(joined) or from_cells)(joined)
    streamed = numbers.streamed if numbers.features else None
    source = Source(stream.shape, None, dict(sorted(columns.items())), names, streamed)
    return source, {name: reader.join(pieces.pop(name)) for name in arguments}


class _Numbers:
    """What is kept of the streamed features."""

    def __init__(self, stream: Stream, features: list[int], sample_rows: np.ndarray | None) -> None:
        def read(own: list[int], together: bool) -> Iterator[tuple[slice, dict[int, np.ndarray]]]:
            position = {stream.columns[feature]: feature for feature in own}
            for rows, _, source in stream.read(list(position), together):
                columns = zip(source.labels or (), source.columns.values(), strict=True)
                yield rows, {position[name]: column.numbers() for name, column in columns}

        self.features, self.streamed = features, StreamedColumns(features, read)
        #: For each feature, one row, with a value if any row has one. The schema needs no more.
        self.examples: dict[int, Column] = {}
        self._all_features = np.arange(len(stream.columns), dtype=np.int32)
        if sample_rows is not None and features:
            block = _mapped_zeros((len(features), len(sample_rows)), np.float64)
            self.streamed.sample_rows = sample_rows
            self.streamed.sample = dict(zip(features, block, strict=True))
            self.streamed.row_hashes = _mapped_zeros((stream.n_rows,), np.uint64)

    def add(self, rows: slice, columns: dict[int, Column]) -> None:
        streamed, values = self.streamed, {j: column.numbers() for j, column in columns.items()}
        for j, own in values.items():
            if j not in self.examples or self.examples[j].is_blank():
                example = own[[np.argmax(own == own)]]
                self.examples[j] = Column(Kind.NUMBERS, example, was_boolean=columns[j].is_boolean)
        if streamed.row_hashes is None or not values:
            return
        first, stop = streamed.sample_rows.searchsorted([rows.start, rows.stop])
        chosen = streamed.sample_rows[first:stop] - rows.start
        for j, own in values.items():
            streamed.sample[j][first:stop] = own[chosen]
        # The features that the table lacks add nothing to a hash.
        table = Table(rows.stop - rows.start, self._all_features, columns=values)
        streamed.row_hashes[rows] += hash_rows(Reader(table, self._all_features), Team(1))


def _mapped_zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros in an mmap, whose memory returns to the system before binning. malloc would keep it."""
    return np.ndarray(shape, dtype, mmap.mmap(-1, math.prod(shape) * np.dtype(dtype).itemsize))


class _Levels:
    """Joins the batches of a text or integer column, as codes in the narrowest integer type."""

    def __init__(self) -> None:
        self._code_of: dict[Any, int] = {}
        self._codes: list[np.ndarray] = []
        self._is_category = False

    def add(self, column: Column) -> None:
        self._is_category |= column.is_category
        column = column if column.codes is None else column.compact()
        values, own, code_of = column.values, column.codes, self._code_of
        if own is None:
            values = learn_levels(column)
            own = Encoder(column.kind, values).encode(column)
        codes = [code_of.setdefault(value, len(code_of)) for value in values.tolist()]
        dtype = np.min_scalar_type(-len(code_of) - 1)
        self._codes.append(np.array([*codes, -1], dtype).take(own))

    def column(self) -> Column:
        column = from_cells([*self._code_of, None]).take(np.concatenate(self._codes))
        return replace(column, is_category=self._is_category)
