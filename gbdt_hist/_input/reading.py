"""New data, matched to the features that a model was fitted on."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from .._core.common.threads import Team
from .._core.data.fast_input import VALUE_TYPES, is_plain_csr, plain_rows
from . import names
from .new_levels import warn_of_new_levels
from .one_row import read_one_row, read_short_array
from .schema import Schema
from .source import MAX_ROWS, Source, open_source
from .table import Table

_CSR = (sparse.csr_array, sparse.csr_matrix)


def read_table(schema: Schema, X: Any, estimator: str = "HistGB", warns: bool = True) -> Table:
    """X as a table to predict. Messages call the model `estimator`."""
    table = read_plain(schema, X) or read_one_row(schema, X) or read_short_array(schema, X)
    return table or read_for_fit(schema, X, estimator, warns)


def read_for_fit(schema: Schema, X: Any, estimator: str, warns: bool = True) -> Table:
    """The general way, which also sorts the entries of a sparse row as training needs them."""
    source = open_matched(schema, X, estimator, warns)
    table = schema.table(source)
    if warns:
        warn_of_new_levels(schema, source, table)
    return table


def open_matched(schema: Schema, X: Any, estimator: str, warns: bool = True) -> Source:
    """X with the schema's features, in their order."""
    source = open_source(X)
    if schema.is_imported and source.labels:
        source.labels = names.with_underscores(source.labels, schema.name_set)
    if isinstance(X, list | tuple) and source.labels is not None:
        # Unlike a mapping, a Series or named tuple has an order to go by where names lack.
        has_names = schema.names and names.feature_names(source.labels)
        if has_names or isinstance(X[0], Mapping):
            source = _match_keys(schema, source, estimator)
    if source.labels != schema.names:
        check_features(schema, source.labels, source.shape[1], estimator)
        if warns:
            _warn_of_names(schema, source, estimator)
    return source


def read_validation(schema: Schema, X_val: Any, estimator: str) -> Table:
    """As `read_for_fit`, whose messages keep scikit-learn's words and so speak of X."""
    try:
        return read_for_fit(schema, X_val, estimator)
    except (ValueError, TypeError) as error:
        error.add_note(
            "This is about X_val. A Pipeline transforms it only with transform_input=['X_val']."
        )
        raise


def read_plain(schema: Schema, X: Any, team: Team | None = None) -> Table | None:
    """X as a table, if it plainly holds the numbers that an unnamed, numeric schema expects."""
    kind, shape = type(X), schema.plain_shape
    if kind is np.ndarray:
        is_plain = X.shape[1:] == shape and X.dtype in VALUE_TYPES and X.flags.aligned
    elif kind is list and shape:
        X = plain_rows(X, *shape)
        is_plain = X is not None
    else:
        is_plain = kind in _CSR and X.shape[1:] == shape and is_plain_csr(X, team or Team(1))
    if is_plain and 0 < (n_rows := X.shape[0]) <= MAX_ROWS:
        return Table(n_rows, schema.n_levels, X, {})
    return None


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
            "as input."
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
    message = f"X {given} feature names, but {estimator} was fitted {fitted} feature names"
    warnings.warn(message, UserWarning, stacklevel=9)
