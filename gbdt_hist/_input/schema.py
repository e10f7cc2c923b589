"""What a model knows of its features, and how a column becomes one of them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from .._core.common.threads import Team
from . import state
from .column import Column, Dtype, Kind
from .derived import Derived
from .large_columns import map_columns
from .lazy import lazy
from .levels import Encoder, LevelFlag, learn_levels
from .names import unreadable
from .orders import Order
from .parsing import Notation
from .python_values import UnreadableValueError, from_cells, refuse_mixture
from .source import Source
from .spelling import numbers_as_levels, text_as_intervals
from .streamed import UNREAD
from .table import Table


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
    #: A frame's column labels as strings, if they are not feature names. They only detect
    #: reordering.
    other_labels: tuple[str, ...] = ()
    #: Whether the model is LightGBM's, and so reads names and plain categories as LightGBM does.
    is_imported: bool = False
    #: Per feature of ordered categories, its order. To the trees it is a numeric feature.
    orders: dict[int, Order] = field(default_factory=dict)
    #: Per feature that `fit` parsed from text, how it was written.
    notations: dict[int, Notation] = field(default_factory=dict)
    #: The flags of each categorical feature that has any.
    level_flags: dict[int, LevelFlag] = field(default_factory=dict)
    #: Only during a warm start. Per categorical feature, whether the earlier model had learnt its
    #: missing values, and then each of its levels.
    earlier_levels: dict[int, np.ndarray] | None = None
    #: Calendar parts and words. Tables and splits number them from `n_features` on.
    derived: Derived = field(default_factory=Derived)

    def __post_init__(self) -> None:
        if self.n_features == 0 or self.kinds.max() >= len(Kind):
            raise ValueError("The schema has no features, or features of an unknown kind.")
        if len(self.dtypes) != self.n_features or self.dtypes.max() >= len(Dtype):
            raise ValueError("The schema needs one known dtype for each feature.")
        for labels in (self.names, self.other_labels):
            if labels and not len(labels) == len(set(labels)) == self.n_features:
                raise ValueError("The schema needs one distinct name for each feature.")
        if not self.levels.keys().isdisjoint([*self.orders, *self.notations]):
            raise ValueError("The schema has a feature that is both categorical and numeric.")
        if not {*self.levels, *self.orders} >= set(
            np.flatnonzero(self.kinds >= Kind.TEXT).tolist()
        ):
            raise ValueError("The schema has a text feature without levels.")
        if not self.dates.issuperset(self.derived.parts):
            raise ValueError("The schema has calendar parts of a categorical feature.")

    def _check_order_of_levels(self) -> None:
        """Only for a saved schema. Learnt levels are sorted, and comparing many takes time."""
        all_levels = self.levels | {j: order.encoder.levels for j, order in self.orders.items()}
        for feature, levels in all_levels.items():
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
        return cls(kinds, dtypes, name_array(feature_names), learnt, is_imported=is_imported)

    def codes(self, feature: int, values: Sequence[Any]) -> np.ndarray:
        """The codes that the given values have in a categorical feature."""
        return self.convert(feature, from_cells([*values, None]))[:-1]

    def has_flag(self, feature: int, flag: LevelFlag) -> bool:
        return flag in self.level_flags.get(feature, ())

    def unseen_code(self, feature: int) -> int:
        return len(self.levels[feature]) if self.has_flag(feature, LevelFlag.UNSEEN_APART) else -1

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

    @lazy
    def n_codes(self) -> np.ndarray:
        """As `n_levels`, with the code of unseen levels where they have one."""
        n_codes = self.n_levels.copy()
        n_codes[[feature for feature in self.level_flags if self.unseen_code(feature) >= 0]] += 1
        return n_codes

    @lazy
    def owners(self) -> np.ndarray:
        """For each feature that a split may read, derived ones too, the user's column."""
        return np.array([*range(self.n_features), *self.derived.columns], np.int32)

    @lazy
    def all_n_levels(self) -> np.ndarray:
        """`n_levels`, followed by -1 for each derived feature."""
        return np.pad(self.n_levels, (0, len(self.derived)), constant_values=-1)

    def to_state(self) -> dict[str, np.ndarray]:
        """The schema as one-dimensional arrays of numbers."""
        return {
            "kinds": self.kinds,
            "dtypes": self.dtypes,
            "imported": np.array([self.is_imported], np.uint8),
            **state.pack_text("names", self.names),
            **state.pack_text("other_labels", self.other_labels),
            **state.pack_levels(self.levels),
            "level_flags": np.array(
                [self.level_flags.get(j, 0) for j in sorted(self.levels)], "u1"
            ),
            **state.pack_orders(self.orders),
            **state.pack_notations(self.notations),
            **self.derived.to_state(),
        }

    @classmethod
    def from_state(cls, saved: Mapping[str, np.ndarray]) -> "Schema":
        """The schema that `to_state` described. Anything else is a ValueError."""
        kinds = state.field(saved, "kinds", "uint8")
        feature_names = state.unpack_text(saved, "names")
        imported = state.field(saved, "imported", "uint8").tolist()
        if imported not in ([0], [1]):
            raise ValueError("The schema does not say whether it was imported.")
        dtypes = state.field(saved, "dtypes", "uint8")
        ordered, parsed = (
            np.flatnonzero(dtypes[: len(kinds)] == dtype).tolist()
            for dtype in (Dtype.ORDERED, Dtype.PARSED)
        )
        levels = state.unpack_levels(saved, kinds)
        schema = cls(
            kinds,
            dtypes,
            feature_names if len(feature_names) else None,
            levels,
            tuple(state.unpack_text(saved, "other_labels")),
            imported == [1],
            {j: state.unpack_order(saved, j, Kind(kinds[j])) for j in ordered},
            {j: state.unpack_notation(saved, j, Kind(kinds[j])) for j in parsed},
            state.unpack_level_flags(saved, list(levels)),
            derived=Derived.from_state(saved, kinds),
        )
        schema._check_order_of_levels()
        return schema

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema.from_state, (self.to_state(),)

    @lazy
    def names(self) -> list[str]:
        """The feature names, which are empty if there are none."""
        return [] if self.feature_names is None else self.feature_names.tolist()

    @lazy
    def name_set(self) -> frozenset[str]:
        return frozenset(self.names)

    @lazy
    def encoders(self) -> dict[int, Encoder]:
        cuts = (self.dtypes != Dtype.CATEGORY) & (self.kinds < Kind.TEXT) & self.is_imported
        return {
            j: Encoder(Kind(self.kinds[j]), levels, bool(cuts[j]), self.unseen_code(j))
            for j, levels in self.levels.items()
        }

    @lazy
    def special(self) -> frozenset[int]:
        """The features that need converting: levels, ordered categories, dates and times."""
        not_numbers = np.flatnonzero(self.kinds > Kind.NOTHING).tolist()
        return frozenset([*not_numbers, *self.levels, *self.orders])

    @lazy
    def dates(self) -> frozenset[int]:
        """The features of dates that are read as numbers."""
        dates = np.flatnonzero(self.kinds == Kind.DATES).tolist()
        return frozenset(dates).difference(self.levels, self.orders)

    @lazy
    def plain_shape(self) -> tuple[int] | None:
        """The shape of a row, if a matrix of floats needs no conversion and no warning."""
        return None if self.special or self.names else (self.n_features,)

    @lazy
    def has_guesses(self) -> bool:
        """Whether an imported model has numeric levels, whose columns may have been guessed."""
        is_listed = (self.dtypes == Dtype.CATEGORY) & (self.kinds < Kind.TEXT)
        return self.is_imported and bool(is_listed.any())

    @lazy
    def survives_python(self) -> bool:
        """Whether a row can be converted to Python objects and still match its levels.

        Python objects lose nanoseconds, and the fact that a level was rounded to float32.
        """
        encoders = self.encoders | {j: order.encoder for j, order in self.orders.items()}
        return all(j in encoders and encoders[j].matches_by_equality for j in self.special)

    def table(self, source: Source, team: Team | None = None) -> Table:
        """The source, which has these features in their order, as plain numbers."""

        def convert(feature: int, column: Column) -> np.ndarray:
            try:
                return self.convert(feature, column)
            except UnreadableValueError as error:
                raise unreadable(error, feature, source.labels or self.names) from None

        given = source.pull(sorted(self.special.union(source.columns)))
        # A team converts all columns at once, which would make dense copies of a sparse matrix.
        columns = map_columns(convert, given, None if sparse.issparse(source.matrix) else team)
        table = Table(
            source.shape[0], self.n_levels, source.matrix, columns, None, self.earlier_levels
        )
        if self.derived:
            table = self.derived.extend(table, source.pull(self.derived.words))
        if source.streamed:
            table.streamed = source.streamed
            table.columns.update(dict.fromkeys(source.streamed.features, UNREAD))
        return table

    def convert(self, feature: int, column: Column) -> np.ndarray:
        """The column as the table holds it: codes or numbers."""
        is_plain = column.kind == Kind.NUMBERS and not column.is_category
        if is_plain and feature not in self.special:
            return column.numbers()
        if order := self.orders.get(feature):
            return order.positions.take(self.encode(feature, column, order.encoder))
        if feature in self.notations and column.kind in (Kind.TEXT, Kind.BYTES):
            return self.notations[feature].read(column)
        return self.encode(feature, column, self.encoders.get(feature))

    def respell(self, feature: int, column: Column, encoder: Encoder | None) -> Column:
        """Convert numbers or text back to the feature's levels, as after a CSV round trip."""
        kind = self.kinds.item(feature)
        if encoder and kind == Kind.TEXT:
            # To LightGBM, a number in place of text is a code.
            if column.is_mixed or (column.kind == Kind.NUMBERS and not self.is_imported):
                may_be_unseen = self.has_flag(feature, LevelFlag.PRUNED_NUMBERS)
                column = numbers_as_levels(column, encoder.spellings, may_be_unseen)
        elif kind == Kind.INTERVALS and column.kind == Kind.TEXT:
            column = text_as_intervals(column)
        elif kind != Kind.NOTHING:
            refuse_mixture(column)
        return column

    def encode(self, feature: int, column: Column, encoder: Encoder | None) -> np.ndarray:
        """The encoder's codes, or numbers without one. The column must be of the right kind."""
        kind, column = self.kinds.item(feature), self.respell(feature, column, encoder)
        if column.is_category and self.has_guesses and self.dtypes[feature] != Dtype.CATEGORY:
            raise UnreadableValueError(
                "it is a category column, but was imported as plain numbers. Convert it to those. "
                "If it was so in training too, give from_lightgbm category_columns=."
            )
        if column.kind == kind or (kind == Kind.NOTHING and column.kind == Kind.NUMBERS):
            return encoder.encode(column) if encoder else column.numbers()
        if kind != Kind.NOTHING and not column.is_blank():
            advice = f"Convert it to {Kind(kind)}."
            if self.is_imported:
                advice += " If it was so in training too, give from_lightgbm category_columns=."
            raise UnreadableValueError(
                f"it holds {column.kind}, but held {Kind(kind)} in fit. {advice}"
            )
        return np.full(len(column), np.int8(-1) if encoder else np.float32(np.nan))


def name_array(feature_names: Sequence[str] | None) -> np.ndarray | None:
    return None if feature_names is None else np.array(feature_names, dtype=object)
