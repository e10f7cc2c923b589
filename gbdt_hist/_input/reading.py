"""New data, matched to the features that a model was fitted on."""

from collections.abc import Mapping
from typing import Any

from .._warnings import warn
from . import names
from .fast_paths import read_fast
from .new_levels import warn_of_new_levels
from .schema import Schema
from .source import Source, open_source
from .table import Table


def read_table(schema: Schema, X: Any, estimator: str = "HistGB", warns: bool = True) -> Table:
    """X as a table to predict. Messages call the model `estimator`."""
    return read_fast(schema, X) or read_for_fit(schema, X, estimator, warns)


def read_for_fit(schema: Schema, X: Any, estimator: str, warns: bool = True) -> Table:
    """The general reader. It also sorts the entries of each sparse row, which training needs."""
    source = open_matched(schema, X, estimator, warns)
    table = schema.table(source)
    if warns:
        warn_of_new_levels(schema, source, table)
    return table


def open_matched(schema: Schema, X: Any, estimator: str, warns: bool = True) -> Source:
    """X with the schema's features, in their order."""
    source = open_source(X, features=schema.name_set)
    if schema.is_imported and source.labels:
        source.labels = names.with_underscores(source.labels, schema.name_set)
    if isinstance(X, list | tuple) and source.labels is not None:
        # Without names, a Series or named tuple is read by position. A mapping cannot be.
        has_names = schema.names and names.feature_names(source.labels)
        if has_names or isinstance(X[0], Mapping):
            source = _match_keys(schema, source, estimator)
    if source.labels != schema.names:
        check_features(schema, source.labels, source.shape[1], estimator)
        if warns:
            _warn_of_names(schema, source, estimator)
    return source


def read_validation(schema: Schema, X_val: Any, estimator: str) -> Table:
    """As `read_for_fit`. Its errors speak of X, as scikit-learn's do, so a note names X_val."""
    try:
        return read_for_fit(schema, X_val, estimator)
    except (ValueError, TypeError) as error:
        error.add_note(
            "This is about X_val. A Pipeline transforms it only with transform_input=['X_val']."
        )
        raise


def _match_keys(schema: Schema, source: Source, estimator: str) -> Source:
    """Rows that had keys, with their features in the order of `fit`."""
    if not schema.names:
        raise ValueError(
            f"X is a list of mappings, but {estimator} was fitted without feature names. "
            "Pass each row as a list."
        )
    position = {key: feature for feature, key in enumerate(source.labels or ())}
    if position.keys() != schema.name_set:
        raise names.mismatch(schema.names, position)
    order = [position[name] for name in schema.names]
    if source.matrix is not None:
        return Source(source.shape, source.matrix[:, order], labels=schema.names)
    columns = {feature: source.columns[old] for feature, old in enumerate(order)}
    return Source(source.shape, None, columns, schema.names)


def check_features(schema: Schema, labels: list[Any] | None, width: int, estimator: str) -> None:
    """Refuse other column labels or another width than in `fit`."""
    given = names.feature_names(labels)
    if given and schema.names and labels != schema.names:
        raise names.mismatch(schema.names, given)
    if width != schema.n_features:
        raise ValueError(
            f"X has {width} features, but {estimator} is expecting {schema.n_features} features "
            "as input. Pass exactly the columns that the model was fitted on."
        )
    # Labels such as 0 and 1, or "0" and "1" after a trip through a file, still show a swap.
    spelt, fitted = [*map(str, labels or ())], schema.names or [*schema.other_labels]
    if spelt != fitted and sorted(spelt) == sorted(fitted):
        raise names.mismatch(fitted, spelt)


def _warn_of_names(schema: Schema, source: Source, estimator: str) -> None:
    if names.feature_names(source.labels):
        given, fitted = "has", "without"
    elif schema.names:
        given, fitted = "does not have valid", "with"
    else:
        return
    warn(
        f"X {given} feature names, but {estimator} was fitted {fitted} feature names. Its columns "
        "are matched by position, so check their order, or pass the same kind of table as in fit."
    )
