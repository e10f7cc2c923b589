"""Learns a schema from the training data, which may lie on several workers."""

from functools import partial
from typing import Any

import numpy as np

from .._core.common.cluster import ALONE, Cluster
from .._core.common.threads import Team
from . import names
from .column import Column, Dtype, Kind
from .declared import declared_features
from .levels import learn_levels, pool_levels
from .notations import find_notation, may_have_notation
from .orders import learn_order
from .python_values import UnreadableValueError, refuse_mixture
from .schema import Schema, name_array
from .source import Source, open_source
from .table import Table


def learn_schema(
    X: Any,
    categorical_features: Any = "from_dtype",
    rows: np.ndarray | None = None,
    cluster: Cluster = ALONE,
) -> tuple[Schema, Table]:
    """The schema of X, with levels from `rows` alone if given, and all of X as a table."""
    return learn_source(open_source(X), categorical_features, rows, cluster)


def learn_source(
    source: Source,
    categorical_features: Any,
    rows: np.ndarray | None,
    cluster: Cluster,
    team: Team | None = None,
) -> tuple[Schema, Table]:
    """As `learn_schema`, for X that is already open."""
    feature_names = names.feature_names(source.labels)
    categorical = declared_features(categorical_features, source, feature_names)
    named = set() if isinstance(categorical_features, str) else categorical.copy()
    own_kinds = kinds = _find_kinds(source)
    categorical.update(np.flatnonzero(kinds >= Kind.TEXT).tolist())
    dtypes = source.dtypes()
    if cluster.size > 1:
        kinds = _pool_kinds(kinds, source, cluster)
        dtypes = np.max(cluster.gather(dtypes), axis=0)
        categorical = set().union(*cluster.gather(categorical))
    levels, orders, notations = {}, {}, {}
    for feature, column in source.pull(sorted(categorical)):
        kind = Kind(kinds[feature])
        try:
            is_category = dtypes[feature] == Dtype.CATEGORY
            if (
                is_category
                and feature not in named
                and (order := learn_order(column, rows, cluster))
            ):
                orders[feature], kinds[feature], dtypes[feature] = order, order.kind, Dtype.ORDERED
                continue
            is_blank = own_kinds[feature] == Kind.NOTHING or own_kinds[feature] != kind
            own = np.empty(0, np.int64) if is_blank else learn_levels(column.spelt(), rows)
            levels[feature] = pool_levels(own, kind, cluster)
            if is_category or feature in named or kind not in (Kind.TEXT, Kind.BYTES):
                continue
            warn = partial(names.warn_of_column, feature, source.labels)
            if may_have_notation(levels[feature]) and (
                notation := find_notation(
                    levels[feature], _count_texts(column, rows, cluster), warn
                )
            ):
                notations[feature], kinds[feature] = notation, notation.kind
                dtypes[feature] = Dtype.PARSED
                del levels[feature]
            else:
                refuse_mixture(column)
        except UnreadableValueError as error:
            raise names.unreadable(error, feature, source.labels) from None
    other_labels = () if feature_names else tuple(map(str, source.labels or ()))
    schema = Schema(
        kinds,
        dtypes,
        name_array(feature_names),
        levels,
        other_labels,
        orders=orders,
        notations=notations,
    )
    return schema, schema.table(source, team)


def _count_texts(column: Column, rows: np.ndarray | None, cluster: Cluster) -> int:
    """The rows with a value. Texts beside real numbers cannot stay levels, so they count as 0."""
    is_present = ~column.missing()
    n_rows = cluster.sum(np.count_nonzero(is_present if rows is None else is_present[rows]))
    return 0 if cluster.max(column.is_mixed) else n_rows


def _find_kinds(source: Source) -> np.ndarray:
    kinds = np.full(source.shape[1], Kind.NUMBERS, dtype=np.uint8)
    for feature, column in source.columns.items():
        kinds[feature] = Kind.NOTHING if column.is_blank() else column.kind
    return kinds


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
