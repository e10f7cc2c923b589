"""Columns from pandas, polars and pyarrow, through each library's own buffers and codes.

None of them is imported: whoever passes one of their objects has done that already.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas, get_polars, get_pyarrow

from .column import EXACT_LIMIT, Column, Kind, masked_column, seconds
from .python_values import from_array, from_cells
from .zones import zone_name

#: Up to this many rows, Python hashes strings faster than a call to their library does.
_FEW_POLARS_ROWS = 1000
_FEW_ARROW_ROWS = 200
#: By name, because earlier releases of polars lack them.
_POLARS_128_BIT_TYPES = ("Int128", "UInt128")


def series_reader(values: Any) -> Callable[[Any], Column] | None:
    """The function that reads this one-dimensional container, if it is from a frame library."""
    pandas, polars, arrow = get_pandas(), get_polars(), get_pyarrow()
    if pandas and isinstance(
        values, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray
    ):
        return from_pandas
    if polars and isinstance(values, polars.Series):
        return from_polars
    if arrow and isinstance(values, arrow.Array | arrow.ChunkedArray):
        return from_arrow
    return None


def from_pandas(series: Any) -> Column:
    """The column of a pandas Series, Index or array."""
    if isinstance(series, np.ndarray):
        return from_array(series)
    pandas, dtype = get_pandas(), series.dtype
    if isinstance(dtype, np.dtype | pandas.SparseDtype):
        return from_array(series.to_numpy())
    array = getattr(series, "array", series)
    if isinstance(dtype, pandas.CategoricalDtype):
        return _from_dictionary(array.codes, dtype.categories, from_pandas, dtype.ordered)
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return from_arrow(array.__arrow_array__())
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return _from_instants(array.tz_convert(None).to_numpy(), dtype.tz)
    if isinstance(dtype, pandas.PeriodDtype):
        return from_array(array.to_timestamp().to_numpy())
    if dtype.kind in "biuf":
        return masked_column(array.to_numpy(dtype.type, na_value=dtype.type(0)), array.isna())
    return from_array(np.asarray(array))


def from_polars(series: Any) -> Column:
    """The column of a polars Series."""
    polars, dtype = get_polars(), series.dtype
    if dtype.is_float():
        return from_array(series.to_numpy())
    if dtype.is_decimal() or type(dtype).__name__ in _POLARS_128_BIT_TYPES:
        floats = series.cast(polars.String).cast(polars.Float64).to_numpy()
        return _from_digits(floats, series.to_list)
    if dtype.is_integer() or dtype == polars.Boolean:
        if not series.has_nulls():
            return from_array(series.to_numpy())
        filled = series.fill_null(strategy="zero")
        return masked_column(filled.to_numpy(), series.is_null().to_numpy())
    if dtype == polars.Time:
        return Column(Kind.TIMES, seconds(series.cast(polars.Duration("ns")).to_numpy()))
    if dtype == polars.Datetime:
        return _from_instants(series.to_numpy(), dtype.time_zone)
    if dtype.is_temporal():
        return from_array(series.to_numpy())
    is_category = dtype == polars.Categorical or dtype == polars.Enum
    if len(series) <= _FEW_POLARS_ROWS or not (is_category or dtype == polars.String):
        column = from_cells(series.to_list())
        column.is_category = is_category
        return column
    distinct = series.unique().drop_nulls()
    if is_category:
        # The physical codes may be those of a far larger dictionary, shared by the process.
        physical = distinct.to_physical().to_numpy()
        position = np.full(int(physical.max(initial=0)) + 2, -1, dtype=np.int32)
        position[physical] = np.arange(len(physical))
        codes = position.take(_polars_codes(series))
    else:
        codes = _polars_codes(series.cast(polars.Enum(distinct)))
    return Column(Kind.TEXT, np.array(distinct.to_list(), dtype=object), codes, is_category)


def _polars_codes(series: Any) -> np.ndarray:
    return series.to_physical().cast(get_polars().Int32).fill_null(-1).to_numpy()


def from_arrow(array: Any) -> Column:
    """The column of a pyarrow Array or ChunkedArray."""
    arrow, dtype = get_pyarrow(), array.type
    types = arrow.types
    if types.is_dictionary(dtype):
        return _from_arrow_dictionary(array)
    if types.is_time(dtype):
        ticks = array.cast(arrow.time64("ns")).cast(arrow.int64()).cast(arrow.duration("ns"))
        return Column(Kind.TIMES, from_arrow(ticks).values)
    if types.is_decimal(dtype):
        floats = from_arrow(array.cast(arrow.string()).cast(arrow.float64())).values
        return _from_digits(floats, array.to_pylist)
    is_whole = types.is_integer(dtype) or types.is_boolean(dtype)
    if is_whole and array.null_count:
        filled = array.fill_null(arrow.scalar(0).cast(dtype))
        return masked_column(np.asarray(filled), np.asarray(array.is_null()))
    if types.is_timestamp(dtype):
        return _from_instants(array.to_numpy(zero_copy_only=False), dtype.tz)
    is_time = types.is_date(dtype) or types.is_duration(dtype)
    if is_whole or is_time or types.is_floating(dtype):
        return from_array(array.to_numpy(zero_copy_only=False))
    is_text = types.is_string(dtype) or types.is_large_string(dtype) or types.is_string_view(dtype)
    if not is_text or len(array) <= _FEW_ARROW_ROWS:
        return from_cells(array.to_pylist())
    encoded = array.dictionary_encode()
    if isinstance(encoded, arrow.ChunkedArray):
        encoded = encoded.combine_chunks()
    values = encoded.dictionary.to_numpy(zero_copy_only=False)
    return Column(Kind.TEXT, values, _arrow_codes(encoded))


def _from_arrow_dictionary(array: Any) -> Column:
    is_ordered = array.type.ordered
    if isinstance(array, get_pyarrow().ChunkedArray):
        if array.num_chunks == 1:
            array = array.chunk(0)
        elif any(chunk.dictionary.null_count for chunk in array.chunks):
            # Arrow cannot merge dictionaries that hold nulls.
            array = array.cast(array.type.value_type).dictionary_encode().combine_chunks()
            is_ordered = False
        else:
            array = array.combine_chunks()
    dictionary = array.dictionary
    if get_pyarrow().types.is_string_view(dictionary.type):
        dictionary = dictionary.cast("large_string")  # Views have no `take`.
    return _from_dictionary(_arrow_codes(array), dictionary, from_arrow, is_ordered)


def _arrow_codes(array: Any) -> np.ndarray:
    indices = array.indices.cast("int32")
    return (indices.fill_null(-1) if indices.null_count else indices).to_numpy()


def _from_dictionary(
    codes: np.ndarray, dictionary: Any, read: Callable[[Any], Column], is_ordered: bool
) -> Column:
    if len(dictionary) == 0:
        return Column(Kind.NUMBERS, np.empty(0), codes, is_category=True)
    read_order = partial(read, dictionary) if is_ordered else None
    if len(codes) < len(dictionary):
        # A few rows must not pay for thousands of levels.
        dictionary = dictionary.take(np.maximum(codes, 0))
        codes = np.where(codes < 0, -1, np.arange(len(codes)))
    column = read(dictionary).take(codes)
    column.read_order = read_order
    return column


def _from_instants(in_utc: np.ndarray, zone: Any) -> Column:
    return Column(Kind.DATES, seconds(in_utc), read_zone=partial(zone_name, zone))


def _from_digits(floats: np.ndarray, cells: Callable[[], list[Any]]) -> Column:
    """Decimals, parsed from their digits because a direct cast is not correctly rounded."""
    if (np.abs(floats) >= EXACT_LIMIT).any():
        return from_cells(cells())
    return Column(Kind.NUMBERS, floats)
