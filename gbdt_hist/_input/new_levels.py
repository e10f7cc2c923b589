"""Levels that a fitted schema lacks: a prediction warns of them, and a warm start learns them."""

from dataclasses import replace

import numpy as np

from .._core.common.cluster import Cluster
from . import names
from .column import Column, Kind
from .derived import Derived
from .levels import LevelFlag, learn_levels, merge_levels, pool_levels
from .orders import extend_order
from .python_values import UnreadableValueError
from .schema import Schema
from .source import Source
from .table import Table

# Smaller batches get no warning: a few new levels are normal, and no sign of a changed spelling.
_MIN_NEW_ROWS = 20
# A quick test: if more than this fraction of a sample of rows has known levels, skip the full
# count.
_KNOWN_SHARE, _SAMPLED_ROWS = 0.75, 64


def warn_of_new_levels(schema: Schema, source: Source, table: Table) -> None:
    """Warn where most values are new, in a column whose training rows had only common levels."""
    if table.n_rows < _MIN_NEW_ROWS:
        return
    sampled = slice(None, None, table.n_rows // _SAMPLED_ROWS + 1)
    for feature, flags in schema.level_flags.items():
        codes, levels = table.columns[feature], schema.levels[feature]
        if (
            LevelFlag.CLOSED in flags
            and _is_known(codes[sampled], len(levels)).mean() <= _KNOWN_SHARE
        ):
            for _, column in source.pull([feature]):
                _warn(schema, feature, column, codes, levels, "rare levels")
    for feature, order in schema.orders.items():
        positions = table.columns[feature][sampled]
        may_be_new = np.isnan(positions) | (positions == order.positions[order.encoder.unseen])
        if 1 - may_be_new.mean() <= _KNOWN_SHARE:
            for _, column in source.pull([feature]):
                codes = schema.encode(feature, column, order.encoder)
                reading = "its middle level" if order.is_unseen_apart else "missing values"
                _warn(schema, feature, column, codes, order.levels, reading)


def _warn(
    schema: Schema,
    feature: int,
    column: Column,
    codes: np.ndarray,
    levels: np.ndarray,
    reading: str,
) -> None:
    is_known = _is_known(codes, len(levels))
    new_rows = np.flatnonzero(~is_known & ~column.missing())
    if len(new_rows) >= max(_MIN_NEW_ROWS, is_known.sum()):
        example = column.present(new_rows[:1])
        message = (
            f"has levels that fit did not see in {len(new_rows):,} of {len(codes):,} rows, "
            f"such as {example.item(0)!r:.60} where fit had {levels.item(0)!r:.60}. They are "
            f"predicted as {reading}. Check their spelling, case and spaces."
        )
        names.warn_of_column(feature, schema.names, message)


def _is_known(codes: np.ndarray, n_levels: int) -> np.ndarray:
    return (codes >= 0) & (codes < n_levels)


def with_new_levels(
    schema: Schema, source: Source, rows: np.ndarray | None, cluster: Cluster
) -> Schema:
    """The schema with the levels of these rows too. The source has its features.

    It has no derived features, which each fit finds anew.
    """
    kinds, levels, earlier = schema.kinds.copy(), {}, {}
    for feature, column in source.pull(sorted(schema.levels)):
        try:
            column = schema.respell(feature, column, schema.encoders[feature])
            if kinds[feature] == Kind.NOTHING:
                own_kind = None if column.is_blank() else column.kind
                found = [kind for kind in cluster.gather(own_kind) if kind is not None]
                kinds[feature] = found[0] if found else Kind.NOTHING
            kind, own = Kind(kinds[feature]), np.empty(0, np.int64)
            if column.kind == kind:
                own = learn_levels(column.spelt(), rows)
                own = own[~_is_known(find_codes(schema, feature, own), schema.n_levels[feature])]
            new = pool_levels(own, kind, cluster)
            levels[feature] = merge_levels([schema.levels[feature], new], kind)
            is_known = np.ones(len(levels[feature]), bool)
            is_known[levels[feature].searchsorted(new)] = False
            earlier[feature] = np.append(schema.unseen_code(feature) >= 0, is_known)
        except UnreadableValueError as error:
            raise names.unreadable(error, feature, schema.names) from None
    orders = {}
    for feature, column in source.pull(sorted(schema.orders)):
        try:
            orders[feature] = extend_order(schema.orders[feature], column, rows, cluster)
        except UnreadableValueError as error:
            raise names.unreadable(error, feature, schema.names) from None
    return replace(
        schema, kinds=kinds, levels=levels, orders=orders, earlier_levels=earlier, derived=Derived()
    )


def find_codes(schema: Schema, feature: int, levels: np.ndarray) -> np.ndarray:
    """The schema's codes of levels as `learn_levels` gives them."""
    encoder = schema.encoders[feature]
    return encoder.encode(Column(encoder.kind, levels))


def with_unseen_apart(schema: Schema, counts: dict[int, np.ndarray]) -> Schema:
    """Give unseen levels their own code in columns that have missing values in training.

    The trees learn an effect for missing values there, which must not apply to unseen levels.
    `counts` has the result of `Table.count_levels` for each column.
    """
    flags = dict(schema.level_flags)
    for feature in (feature for feature, own in counts.items() if own[0]):
        flags[feature] = flags.get(feature, LevelFlag(0)) | LevelFlag.UNSEEN_APART
    return schema if flags == schema.level_flags else replace(schema, level_flags=flags)
