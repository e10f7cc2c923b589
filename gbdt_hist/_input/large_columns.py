"""Work on the columns of a large table, shared among the threads of a fit."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from narwhals.dependencies import get_pandas, get_polars, get_pyarrow

from .._core.common.threads import Team
from .._core.data.arrow_texts import encode_texts
from .column import Column, Kind
from .python_values import UnreadableValueError

_Given = TypeVar("_Given")
_Result = TypeVar("_Result")


def map_columns(
    function: Callable[[int, _Given], _Result],
    columns: Iterable[tuple[int, _Given]],
    team: Team | None,
) -> dict[int, _Result]:
    """`function(feature, column)` by feature. Of several unreadable columns, the first is named."""
    if team is None or team.size == 1:
        return {feature: function(feature, column) for feature, column in columns}

    def attempt(given: tuple[int, _Given]) -> tuple[int, _Result | UnreadableValueError]:
        try:
            return given[0], function(*given)
        except UnreadableValueError as error:
            return given[0], error

    results = {}
    for feature, result in team.map(attempt, columns):
        if isinstance(result, UnreadableValueError):
            raise result
        results[feature] = result
    return results


def read_texts(containers: dict[int, Any], team: Team) -> dict[int, Column]:
    """The columns that hold plain strings in Arrow's layout. Their values come sorted."""
    columns = {}
    for feature, container in containers.items():
        if (strings := _arrow_strings(container)) is not None:
            columns[feature] = Column(Kind.TEXT, *encode_texts(strings, team), are_levels=True)
    return columns


def _arrow_strings(container: Any) -> Any:
    pandas, polars, arrow = get_pandas(), get_polars(), get_pyarrow()
    if polars and isinstance(container, polars.Series):
        return container if container.dtype == polars.String else None
    if pandas and isinstance(container, pandas.arrays.ArrowExtensionArray):
        container = container.__arrow_array__()
    if not (arrow and isinstance(container, arrow.Array | arrow.ChunkedArray)):
        return None
    if container.type not in (arrow.string(), arrow.large_string(), arrow.string_view()):
        return None
    return arrow.chunked_array([container]) if isinstance(container, arrow.Array) else container
