"""The user's features as plain numbers, without a copy where they already were."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from .._core.data.level_counts import count_codes

#: A categorical column with more levels than this has many.
FEW_LEVELS = 32
#: A level of fewer rows is small. Fisher splits do not rank it at the default `cat_smooth`.
LARGE_LEVEL_ROWS = 10


@dataclass(slots=True)  # Freezing it would add a tenth to the prediction of one row.
class Table:
    """Rows by features. Feature `j` is `columns[j]` if there is one, else column `j` of `matrix`.

    Arrays are aligned and in native byte order, have any strides, and hold float32, float64, bool
    or any integer type. A numeric feature marks a missing value with NaN. A categorical feature is
    always in `columns`, as level codes from 0, with -1 for a missing or unseen level.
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

    @property
    def n_features(self) -> int:
        return len(self.n_levels)

    def column(self, feature: int) -> np.ndarray:
        """The table's rows of a feature that is in `columns`."""
        return self.columns[feature] if self.rows is None else self.columns[feature][self.rows]

    def count_levels(self, feature: int) -> np.ndarray:
        """The rows that miss a categorical feature, and then those of each level."""
        return count_codes(self.column(feature), self.n_levels[feature])

    def take(self, rows: np.ndarray) -> "Table":
        """The given rows, sharing this table's storage."""
        stored = rows.astype(np.intp, copy=False) if self.rows is None else self.rows[rows]
        return replace(self, n_rows=len(rows), rows=stored)
