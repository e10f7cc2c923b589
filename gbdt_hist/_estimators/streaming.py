"""The arguments of a call whose X is read in batches. A string then names one of its columns."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np

from .._input.batch_readers import is_read_in_batches
from .._input.first_pass import read_first_pass
from .._input.frames import collect_arguments
from .._input.names import with_underscores
from .._input.schema import Schema
from .._input.source import Source
from .._input.stream import Stream
from .progress import reading_bar

_Names = str | list[str]
# These skip the further tests, which would add to the prediction of one row.
_PLAIN_TYPES = frozenset([np.ndarray, list, tuple])
# Columns that a prediction reads twice, to see that its rows can be paired with a separate array.
_CHECKED_COLUMNS = 4


def is_stream(X: Any) -> bool:
    return type(X) not in _PLAIN_TYPES and (isinstance(X, Stream) or is_read_in_batches(X))


def open_stream(X: Any, estimator: Any, schema: Schema | None, name: str = "X") -> Stream:
    """X with only the columns that the schema names, if it names any."""
    if isinstance(X, Stream):
        columns = X.columns
    else:
        X = Stream(X, name, partial(reading_bar, getattr(estimator, "verbose", 0) > 0))
        columns = X.reader.columns  # A model may have a feature that is these files' index.
    if not (schema and schema.names):
        return X
    spelt = with_underscores(columns, schema.name_set) if schema.is_imported else columns
    known = [name for name, own in zip(columns, spelt, strict=True) if own in schema.name_set]
    # Where some are missing, the error should show the other columns, which may be misspelt.
    return X.select(known) if len(known) == schema.n_features else X


def read_arguments(
    stream: Stream,
    arguments: dict[str, Any],
    suffix: str,
    choose_kept: Callable[[list[str]], Collection[int]],
    sample_rows: np.ndarray | None,
) -> tuple[dict[str, Any], Source]:
    """The arguments with values in place of names, and the features after a first pass.

    `choose_kept` gives, from the features' names, those to keep in memory.
    """
    stream, named, apart = _sort_arguments(stream, arguments, suffix)
    kept = choose_kept(stream.columns)
    source, columns = read_first_pass(stream, kept, _flatten(named), sample_rows)
    if apart:
        # Nothing else reads these again, and they may be all that shows a change of order.
        streamed = set(source.streamed.features if source.streamed else ())
        _read_for_checks(stream, [n for j, n in enumerate(stream.columns) if j not in streamed])
    return {**arguments, **apart, **_values(stream, named, columns), "X": stream}, source


def with_named_columns(estimator: Any, X: Any, **arguments: Any) -> tuple[Any, ...]:
    """X and the other arguments of a fitted estimator's method, with values in place of names."""
    if not is_stream(X) or all(each is None for each in arguments.values()):
        return X, *arguments.values()
    stream = open_stream(X, estimator, estimator._fitted_model().schema)
    stream, named, apart = _sort_arguments(stream, arguments, "")
    if apart:
        _read_for_checks(stream, stream.columns[:_CHECKED_COLUMNS])
    if names := _flatten(named):
        frame = stream.collect(names)
        apart |= _values(stream, named, {name: frame[name] for name in names})
        stream.checked_columns = [*stream.checked_columns, *names]
    return stream, *(arguments | apart).values()


def _sort_arguments(
    stream: Stream, arguments: dict[str, Any], suffix: str
) -> tuple[Stream, dict[str, _Names], dict[str, Any]]:
    """The features, the arguments that name columns, and those that came apart from X."""
    named, apart, columns = {}, {}, set(stream.reader.columns)
    for name, value in arguments.items():
        # A list with a text for each row is labels, and a shorter one names several targets.
        is_list = isinstance(value, list | tuple) and 0 < len(value) < stream.n_rows
        if isinstance(value, str) or (is_list and all(isinstance(each, str) for each in value)):
            named[name] = value if isinstance(value, str) else list(value)
        elif name != "X" and value is not None:
            apart[name] = collect_arguments({"X": None, name: value})[name]
    for name, value in named.items():
        for column in _flatten({name: value}):
            if column not in columns:
                raise ValueError(
                    f"{name}{suffix}={column!r} is not a column of {stream.name}, which has "
                    f"{stream.reader.columns!r:.300}."
                )
    taken = _flatten(named)
    return stream.select([name for name in stream.columns if name not in taken]), named, apart


def _flatten(named: dict[str, _Names]) -> list[str]:
    lists = ([each] if isinstance(each, str) else each for each in named.values())
    return list(dict.fromkeys(name for each in lists for name in each))


def _values(stream: Stream, named: dict[str, _Names], columns: dict[str, Any]) -> dict[str, Any]:
    return {
        name: columns[own]
        if isinstance(own, str)
        else stream.reader.frame_of({each: columns[each] for each in own})
        for name, own in named.items()
    }


def _read_for_checks(stream: Stream, columns: list[str]) -> None:
    """Of two passes over a column, the second raises if its rows have moved."""
    for _ in stream.read(columns, together=False) if columns else ():
        pass
