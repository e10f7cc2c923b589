"""What a model knows of its features, and the reading of new data by it."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas, get_polars

from .._core.cluster import ALONE, Cluster
from . import names, state
from .cells import PLAIN_TYPES, UnreadableValueError, from_cells
from .column import Column, Dtype, Kind
from .declared import declared_features
from .lazy import lazy
from .levels import Encoder, learn_levels, pool_levels
from .source import MAX_ROWS, Source, count_rows, open_source
from .table import Table

__all__ = ["MAX_ROWS", "Schema", "count_rows", "learn_schema"]

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


@dataclass(frozen=True, eq=False)
class Schema:
    """The features that a model was fitted on."""

    #: Per feature, its `Kind` as uint8.
    kinds: np.ndarray
    #: Per feature, the `Dtype` that it had in `fit`, as uint8.
    dtypes: np.ndarray
    feature_names: np.ndarray | None = None
    #: Per categorical feature, its levels as `learn_levels` gives them. A code is a position.
    levels: dict[int, np.ndarray] = field(default_factory=dict)
    #: A frame's column labels as text, where they are no names. They only guard the order.
    other_labels: tuple[str, ...] = ()
    #: Whether the model is LightGBM's, and so reads names and plain categories as LightGBM does.
    is_imported: bool = False

    def __post_init__(self) -> None:
        if self.n_features == 0 or self.kinds.max() > max(Kind):
            raise ValueError("The schema has no features, or features of an unknown kind.")
        if len(self.dtypes) != self.n_features or self.dtypes.max() > max(Dtype):
            raise ValueError("The schema needs one known dtype for each feature.")
        for labels in (self._names, self.other_labels):
            if labels and not len(labels) == len(set(labels)) == self.n_features:
                raise ValueError("The schema needs one distinct name for each feature.")
        if not self.levels.keys() >= set(np.flatnonzero(self.kinds >= Kind.TEXT).tolist()):
            raise ValueError("The schema has a text feature without levels.")
        for feature, levels in self.levels.items():
            if not (levels[1:] > levels[:-1]).all() or (levels[:1] != levels[:1]).any():
                raise ValueError(f"The levels of feature {feature} are not sorted and distinct.")

    @classmethod
    def from_levels(
        cls,
        n_features: int,
        feature_names: Sequence[str] | None = None,
        levels: Mapping[int, Sequence[Any]] | None = None,
        category_typed: Collection[int] = (),
        is_imported: bool = False,
    ) -> "Schema":
        """A schema of numbers, but for the features with levels. See `codes` for their order."""
        kinds, learnt = np.zeros(n_features, dtype=np.uint8), {}
        for feature, values in (levels or {}).items():
            column = from_cells([*values, None])
            kinds[feature] = Kind.NOTHING if column.is_blank() else column.kind
            learnt[feature] = learn_levels(column)
        dtypes = np.zeros(n_features, dtype=np.uint8)
        dtypes[list(category_typed)] = Dtype.CATEGORY
        return cls(kinds, dtypes, _name_array(feature_names), learnt, is_imported=is_imported)

    def codes(self, feature: int, values: Sequence[Any]) -> np.ndarray:
        """The codes that the given values have in a categorical feature."""
        return self._convert(feature, from_cells([*values, None]))[:-1]

    @property
    def n_features(self) -> int:
        return len(self.kinds)

    @property
    def is_categorical(self) -> np.ndarray:
        return self.n_levels >= 0

    @lazy
    def n_levels(self) -> np.ndarray:
        """Per feature, the number of levels, or -1 for a numeric feature."""
        n_levels = np.full(self.n_features, -1, dtype=np.int32)
        n_levels[list(self.levels)] = [len(levels) for levels in self.levels.values()]
        return n_levels

    def read(self, X: Any, estimator: str = "HistGB") -> Table:
        """X as a table of these features. Messages call the model `estimator`."""
        if type(X) is np.ndarray:
            if (
                X.shape[1:] == self._plain_shape
                and X.dtype in _FLOATS
                and 0 < len(X) <= MAX_ROWS
                and X.flags.aligned
            ):
                return Table(len(X), self.n_levels, X, {})
        elif (cells := self._only_row(X)) is not None:
            try:
                return self._read_row(cells)
            except (UnreadableValueError, OverflowError):
                pass  # The general way copes, or names the column.
        source = open_source(X)
        if self.is_imported and source.labels:
            source.labels = names.with_underscores(source.labels, self._name_set)
        if isinstance(X, list | tuple) and source.labels is not None:
            # Unlike a mapping, a Series or named tuple has an order to go by where names lack.
            has_names = self._names and names.feature_names(source.labels)
            if has_names or isinstance(X[0], Mapping):
                source = self._match_keys(source, estimator)
        if source.labels != self._names:
            self.check_features(source, estimator)
            self._warn_of_names(source, estimator)
        return self._table(source)

    def to_state(self) -> dict[str, np.ndarray]:
        """The schema as one-dimensional arrays of numbers."""
        return {
            "kinds": self.kinds,
            "dtypes": self.dtypes,
            "imported": np.array([self.is_imported], np.uint8),
            **state.pack_text("names", self._names),
            **state.pack_text("other_labels", self.other_labels),
            **state.pack_levels(self.levels),
        }

    @classmethod
    def from_state(cls, saved: Mapping[str, np.ndarray]) -> "Schema":
        """The schema that `to_state` described. Anything else is a ValueError."""
        kinds = state.field(saved, "kinds", "uint8")
        feature_names = state.unpack_text(saved, "names")
        imported = state.field(saved, "imported", "uint8").tolist()
        if imported not in ([0], [1]):
            raise ValueError("The schema does not say whether it was imported.")
        return cls(
            kinds,
            state.field(saved, "dtypes", "uint8"),
            feature_names if len(feature_names) else None,
            state.unpack_levels(saved, kinds),
            tuple(state.unpack_text(saved, "other_labels")),
            imported == [1],
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema.from_state, (self.to_state(),)

    @lazy
    def _names(self) -> list[str]:
        return [] if self.feature_names is None else self.feature_names.tolist()

    @lazy
    def _name_set(self) -> frozenset[str]:
        return frozenset(self._names)

    @lazy
    def encoders(self) -> dict[int, Encoder]:
        cuts = (self.dtypes != Dtype.CATEGORY) & (self.kinds < Kind.TEXT) & self.is_imported
        return {
            feature: Encoder(Kind(self.kinds[feature]), levels, bool(cuts[feature]))
            for feature, levels in self.levels.items()
        }

    @lazy
    def _special(self) -> frozenset[int]:
        """The features that a number cannot stand for as it is."""
        return frozenset(np.flatnonzero(self.is_categorical | (self.kinds > Kind.NOTHING)).tolist())

    @lazy
    def _plain_shape(self) -> tuple[int] | None:
        """The shape of a row, if a matrix of floats needs neither work nor a warning."""
        return None if self._special or self._names else (self.n_features,)

    def _only_row(self, X: Any) -> list[Any] | None:
        """The values of X in a new list, if it is one row that plainly has these features."""
        if type(X) is list:
            if len(X) != 1:
                return None
            row = X[0]
            if type(row) is dict and self._names and row.keys() == self._name_set:
                return [row[name] for name in self._names]
            is_plain = type(row) in (list, tuple) and not self._names
            return list(row) if is_plain and len(row) == self.n_features else None
        pandas, polars = get_pandas(), get_polars()
        if pandas and type(X) is pandas.DataFrame:
            if len(X) == 1 and X.columns.tolist() == self._names != [] and not self._has_guesses:
                return self._pandas_row(X)
        elif polars and type(X) is polars.DataFrame and len(X) == 1 and self._survives_python:
            return list(X.row(0)) if X.columns == self._names else None
        return None

    def _pandas_row(self, frame: Any) -> list[Any] | None:
        try:
            row = frame.iloc[0]
        except (ValueError, TypeError):
            return None  # A value does not fit the one type that pandas chose for the row.
        # That type may also have rounded a level, unless it is `object`.
        is_exact = row.dtype == object or (not self._special and isinstance(row.dtype, np.dtype))
        return list(row.to_numpy()) if is_exact else None

    @lazy
    def _has_guesses(self) -> bool:
        """Whether levels were imported that could be another column's, with no text to show it."""
        is_listed = (self.dtypes == Dtype.CATEGORY) & (self.kinds < Kind.TEXT)
        return self.is_imported and bool(is_listed.any())

    @lazy
    def _survives_python(self) -> bool:
        """Python's values lose nanoseconds, and that a level was rounded to float32."""
        return all(j in self.encoders and self.encoders[j].code_of for j in self._special)

    def _read_row(self, cells: list[Any]) -> Table:
        columns = {}
        for feature in self._special:
            cell, cells[feature] = cells[feature], None
            encoder = self.encoders.get(feature)
            code = encoder.find(cell) if encoder else None
            if code is None:
                columns[feature] = self._convert(feature, from_cells([cell]))
            else:
                columns[feature] = np.array([code], dtype=np.int32)
        if not PLAIN_TYPES.issuperset(map(type, cells)):
            for feature, cell in enumerate(cells):
                if type(cell) not in PLAIN_TYPES:
                    cells[feature] = self._convert(feature, from_cells([cell]))[0]
        return Table(1, self.n_levels, np.array([cells], dtype=np.float64), columns)

    def _match_keys(self, source: Source, estimator: str) -> Source:
        """Rows that had keys, with their features in the order of `fit`."""
        if not self._names:
            raise ValueError(
                f"X is a list of mappings, but {estimator} was fitted without feature names. "
                "Pass each row as a list."
            )
        position = {key: feature for feature, key in enumerate(source.labels or ())}
        if position.keys() != self._name_set:
            raise names.mismatch(self._names, position)
        order = [position[name] for name in self._names]
        if source.matrix is not None:
            return Source(source.shape, source.matrix[:, order], labels=self._names)
        columns = {feature: source.columns[old] for feature, old in enumerate(order)}
        return Source(source.shape, None, columns, self._names)

    def check_features(self, source: Source, estimator: str) -> None:
        """Refuse other labels or another width than in `fit`. No value is read."""
        given = names.feature_names(source.labels)
        if given and self._names and source.labels != self._names:
            raise names.mismatch(self._names, given)
        if source.shape[1] != self.n_features:
            raise ValueError(
                f"X has {source.shape[1]} features, but {estimator} is expecting "
                f"{self.n_features} features as input."
            )
        # Labels such as 0 and 1, or "0" and "1" after a trip through a file, still show a swap.
        labels, fitted = [*map(str, source.labels or ())], self._names or [*self.other_labels]
        if labels != fitted and sorted(labels) == sorted(fitted):
            raise names.mismatch(fitted, labels)

    def _warn_of_names(self, source: Source, estimator: str) -> None:
        if names.feature_names(source.labels):
            message = f"X has feature names, but {estimator} was fitted without feature names"
            warnings.warn(message, UserWarning, stacklevel=7)
        elif self._names:
            message = f"X does not have valid feature names, but {estimator} was fitted with"
            warnings.warn(f"{message} feature names", UserWarning, stacklevel=7)

    def _table(self, source: Source) -> Table:
        columns = {}
        for feature, column in source.pull(sorted(self._special.union(source.columns))):
            try:
                columns[feature] = self._convert(feature, column)
            except UnreadableValueError as error:
                raise names.unreadable(error, feature, source.labels or self._names) from None
        return Table(source.shape[0], self.n_levels, source.matrix, columns)

    def _convert(self, feature: int, column: Column) -> np.ndarray:
        """The column as the table holds it: codes or numbers."""
        kind, encoder = self.kinds.item(feature), self.encoders.get(feature)
        if column.is_category and self._has_guesses and self.dtypes[feature] != Dtype.CATEGORY:
            raise UnreadableValueError(
                "it is a category column, but was imported as plain numbers. Convert it to those. "
                "If it was so in training too, give from_lightgbm category_columns=."
            )
        if column.kind == kind or (kind == Kind.NOTHING and column.kind == Kind.NUMBERS):
            return encoder.encode(column) if encoder else column.numbers()
        if kind != Kind.NOTHING and not column.is_blank():
            advice = "Convert it to that."
            if self.is_imported:
                advice += " If it was so in training too, give from_lightgbm category_columns=."
            raise UnreadableValueError(
                f"it holds {column.kind}, but held {Kind(kind)} in fit. {advice}"
            )
        return np.full(len(column), np.int8(-1) if encoder else np.float32(np.nan))


def learn_schema(
    X: Any,
    categorical_features: Any = "from_dtype",
    rows: np.ndarray | None = None,
    cluster: Cluster = ALONE,
) -> tuple[Schema, Table]:
    """The schema of X, with levels from `rows` alone if given, and all of X as a table."""
    source = open_source(X)
    feature_names = names.feature_names(source.labels)
    kinds = np.zeros(source.shape[1], dtype=np.uint8)
    categorical = declared_features(categorical_features, source, feature_names)
    for feature, column in source.columns.items():
        if column.is_blank():
            kinds[feature] = Kind.NOTHING
            continue
        kinds[feature] = column.kind
        if column.kind.is_text:
            categorical.add(feature)
    own_kinds, dtypes = kinds, source.dtypes()
    if cluster.size > 1:
        kinds = _pool_kinds(kinds, source, cluster)
        dtypes = np.max(cluster.gather(dtypes), axis=0)
        categorical = set().union(*cluster.gather(categorical))
    levels = {}
    for feature, column in source.pull(sorted(categorical)):
        try:
            is_blank = own_kinds[feature] == Kind.NOTHING or own_kinds[feature] != kinds[feature]
            own = np.empty(0, np.int64) if is_blank else learn_levels(column, rows)
            levels[feature] = pool_levels(own, Kind(kinds[feature]), cluster)
        except UnreadableValueError as error:
            raise names.unreadable(error, feature, source.labels) from None
    other_labels = () if feature_names else tuple(map(str, source.labels or ()))
    levels = dict(sorted(levels.items()))
    schema = Schema(kinds, dtypes, _name_array(feature_names), levels, other_labels)
    return schema, schema._table(source)


def _pool_kinds(kinds: np.ndarray, source: Source, cluster: Cluster) -> np.ndarray:
    """Workers must have the same columns, though a column may be blank on some."""
    is_numbers, kinds = kinds == Kind.NUMBERS, kinds.copy()
    if isinstance(source.matrix, np.ndarray):
        # A frame is all floats where its text is all missing.
        for feature, column in source.pull(range(len(kinds))):
            if column.is_blank():
                kinds[feature] = Kind.NOTHING
    gathered = cluster.gather((kinds, source.labels))
    kinds, labels = gathered[0]
    for rank, (theirs, their_labels) in enumerate(gathered):
        if len(theirs) != len(kinds) or their_labels != labels:
            raise ValueError(
                f"X has other columns on worker {rank} than on worker 0: "
                f"{their_labels or len(theirs)!r:.200} against {labels or len(kinds)!r:.200}."
            )
        kinds = np.where(kinds == Kind.NOTHING, theirs, kinds)
        for feature in np.flatnonzero((theirs != kinds) & (theirs != Kind.NOTHING)).tolist():
            one, other = Kind(kinds[feature]), Kind(theirs[feature])
            error = UnreadableValueError(f"it holds {one}, but {other} on worker {rank}.")
            raise names.unreadable(error, feature, labels)
    # As on one machine, a matrix holds numbers even in a blank column.
    kinds[cluster.min(is_numbers)] = Kind.NUMBERS
    return kinds


def _name_array(feature_names: Sequence[str] | None) -> np.ndarray | None:
    return None if feature_names is None else np.array(feature_names, dtype=object)
