"""The user's features as plain numbers, without a copy where they already were."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from .._core.data.level_counts import count_codes
from .streamed import StreamedColumns

#: A categorical column with more levels than this counts as high-cardinality.
FEW_LEVELS = 32
#: A level with fewer rows is rare. Fisher splits do not rank it at the default `cat_smooth`.
LARGE_LEVEL_ROWS = 10

#: Some of a table's rows, as an index into an array that has an element for each.
Places = slice | np.ndarray


@dataclass(slots=True)  # Freezing it would add a tenth to the prediction of one row.
class Table:
    """Rows by features. Feature `j` is `columns[j]` if there is one, else column `j` of `matrix`.

    Arrays are aligned and in native byte order, have any strides, and hold float32, float64, bool
    or any integer type. A numeric feature marks a missing value with NaN. A categorical feature is
    always in `columns`, as level codes from 0, with -1 for a missing or unseen level.

    Streamed features are numeric, and stay in their files. So a fit reads numeric features through
    `batches`, `pieces` or `loaded`, which give the table itself where it has them in memory.
    """

    n_rows: int
    #: Per feature, the number of levels, or -1 for a numeric feature.
    n_levels: np.ndarray
    #: A sparse matrix is CSR with no duplicates; it may store zeros. Training needs sorted indices.
    matrix: np.ndarray | sparse.csr_array | sparse.csr_matrix | None = None
    columns: dict[int, np.ndarray] = field(default_factory=dict)
    #: The stored rows that make up the table (`intp`, `n_rows` of them), or None for all.
    rows: np.ndarray | None = None
    #: As in `Schema`.
    earlier_levels: dict[int, np.ndarray] | None = None
    #: For each calendar part or word, the user's column. They follow the user's columns.
    derived_from: tuple[int, ...] = ()
    #: Its features are `UNREAD` in `columns`.
    streamed: StreamedColumns | None = None

    @property
    def n_features(self) -> int:
        return len(self.n_levels)

    def column(self, feature: int) -> np.ndarray:
        """The table's rows of a feature that is in `columns`."""
        return self.columns[feature] if self.rows is None else self.columns[feature][self.rows]

    def count_levels(self, feature: int) -> np.ndarray:
        """The counts of a categorical feature's missing values, and then of each level."""
        return count_codes(self.column(feature), self.n_levels[feature])

    def take(self, rows: np.ndarray) -> "Table":
        """The given rows, sharing this table's storage."""
        stored = rows.astype(np.intp, copy=False) if self.rows is None else self.rows[rows]
        return replace(self, n_rows=len(rows), rows=stored)

    def are_streamed(self, features: np.ndarray) -> np.ndarray:
        if self.streamed is None:
            return np.zeros(len(features), bool)
        return np.isin(features, self.streamed.features, kind="table")

    def batches(self, features: np.ndarray) -> Iterator[tuple[Places, "Table"]]:
        """All rows, some at a time, as tables that have these features in memory."""
        if not (streamed := features[self.are_streamed(features)].tolist()):
            yield slice(0, self.n_rows), self
            return
        for places, values in self._read(streamed, True):
            yield places, self.part(places, features, values)

    def pieces(self, features: np.ndarray) -> Iterator[tuple[np.ndarray, Places, "Table"]]:
        """As `batches`, in less memory: yields (feature mask, rows, table of just those)."""
        is_streamed = self.are_streamed(features)
        if not is_streamed.all():
            yield ~is_streamed, slice(0, self.n_rows), self
        for places, values in self._read(features[is_streamed].tolist(), False):
            is_own = np.isin(features, list(values))
            yield is_own, places, self.part(places, features[is_own], values)

    def loaded(self, features: np.ndarray) -> "Table":
        """The rows, which should be few, with these features in memory."""
        if not self.streamed or not (streamed := features[self.are_streamed(features)].tolist()):
            return self
        rows = np.arange(self.n_rows) if self.rows is None else self.rows
        if (positions := self.streamed.find_in_sample(rows)) is not None:
            columns = {j: self.streamed.sample[j][positions] for j in streamed}
        else:
            columns = {j: np.empty(self.n_rows) for j in streamed}
            for places, values in self._read(streamed, False):
                for j, own in values.items():
                    columns[j][places] = own
        return self.part(slice(0, self.n_rows), features, columns)

    def keep_as_sample(self) -> None:
        """Have `loaded` find the streamed values of these rows, or of fewer, without a pass."""
        rows = np.arange(self.n_rows) if self.rows is None else np.sort(self.rows)
        if (streamed := self.streamed) and streamed.find_in_sample(rows) is None:
            streamed.sample = {}  # Free the old one first.
            sample = replace(self, rows=rows).loaded(np.array(streamed.features))
            streamed.sample_rows, streamed.sample = rows, sample.columns

    def part(self, places: Places, features: np.ndarray, values: dict[int, np.ndarray]) -> "Table":
        """Some rows and features as a table. `values` has those rows of the streamed ones."""
        stored = places if self.rows is None else self.rows[places]
        n_rows = stored.stop - stored.start if isinstance(stored, slice) else len(stored)
        others = [j for j in features.tolist() if j not in values]
        columns = values | {j: self.columns[j][stored] for j in others if j in self.columns}
        is_complete = len(columns) == len(features)
        matrix = None if is_complete or self.matrix is None else self.matrix[stored]
        return replace(
            self, n_rows=n_rows, matrix=matrix, columns=columns, rows=None, streamed=None
        )

    def _read(
        self, features: list[int], together: bool
    ) -> Iterator[tuple[Places, dict[int, np.ndarray]]]:
        """A pass over streamed features, which gives only the table's rows."""
        if not (self.streamed and features):
            return
        if self.rows is None:
            yield from self.streamed.read(features, together)
            return
        order = None if (self.rows[1:] >= self.rows[:-1]).all() else self.rows.argsort()
        for span, values in self.streamed.read(features, together):
            first, stop = self.rows.searchsorted([span.start, span.stop], sorter=order).tolist()
            places = slice(first, stop) if order is None else order[first:stop]
            if first < stop:
                chosen = self.rows[places] - span.start
                yield places, {j: own[chosen] for j, own in values.items()}
