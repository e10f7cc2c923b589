"""The same values give the same table, whatever holds them."""

import pickle
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import partial
from itertools import combinations_with_replacement, product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from gbdt_hist._input.reading import read_table
from gbdt_hist._input.schema_inference import learn_schema
from gbdt_hist._input.source import MAX_ROWS, count_rows
from tests.containers import FRAMES, MATRICES, SPARSE, table_values

pytestmark = pytest.mark.filterwarnings("error")

NAN = np.nan
NUMBERS = np.array(
    [[0.1, 0, -7, 1.7e9 + 1], [NAN, 0, 3, 1e-50], [np.inf, 2, 0, 0], [-np.inf, 0, 3, 1.7e9 + 2]]
)


def values_of(X, categorical="from_dtype"):
    return table_values(learn_schema(X, categorical)[1])


def frame_of(column):
    if isinstance(column, pl.Series):
        return pl.DataFrame({"a": column})
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return pa.table({"a": column})
    if isinstance(column, list):
        return [{"a": cell} for cell in column]
    return pd.DataFrame({"a": column})


def assert_fit_for_kernels(table):
    arrays = list(table.columns.values())
    if sparse.issparse(table.matrix):
        assert table.matrix.format == "csr"
        assert table.matrix.copy().has_canonical_format
        arrays.append(table.matrix.data)
    elif table.matrix is not None:
        arrays.append(table.matrix)
    for array in arrays:
        assert type(array) is np.ndarray
        assert array.dtype.isnative
        assert array.flags.aligned
        assert array.dtype.kind in "biu" or array.dtype.char in "fd"


@pytest.mark.parametrize("container", MATRICES)
def test_numbers(container):
    X = MATRICES[container](NUMBERS.copy())
    schema, table = learn_schema(X, [2])
    expected = NUMBERS.copy()
    expected[:, 2] = [0, 2, 1, 2]
    assert count_rows(X) == table.n_rows == 4
    assert table.n_levels.tolist() == [-1, -1, 3, -1]
    assert sparse.issparse(table.matrix) == (container in SPARSE)
    for result in (table, read_table(schema, X)):
        assert_fit_for_kernels(result)
        assert_array_equal(table_values(result), expected)


@pytest.mark.parametrize("container", MATRICES)
def test_each_row_alone(container):
    schema, _ = learn_schema(MATRICES[container](NUMBERS))
    for row in NUMBERS[:, None]:
        table = read_table(schema, MATRICES[container](row))
        assert_fit_for_kernels(table)
        assert_array_equal(table_values(table), row)


@pytest.mark.parametrize("container", ["csr_untidy", "csc_untidy", "coo_untidy", "masked", "lists"])
def test_input_is_left_as_it_was(container):
    def contents(X):
        return pickle.dumps((X.data, X.tocoo().coords) if sparse.issparse(X) else X)

    X = MATRICES[container](NUMBERS)
    before = contents(X)
    read_table(learn_schema(X, [2])[0], X)
    assert contents(X) == before


MIXED = {
    "size [m²]": [1.5, None, -2.0, 0.0],
    'a "count", whole': [3, 4, None, -1],
    "flag": [True, None, False, True],
    "city": ["Zürich", "", None, "東京"],
    "odd": ["a\0b", "nan", "a\0", "01"],
    "day": [datetime(1970, 1, 2), None, datetime(1969, 12, 31, 23, 59, 59, 500000), None],
    "wait": [None, timedelta(hours=1), timedelta(milliseconds=250), timedelta(0)],
    "blank": [None] * 4,
}
MIXED_VALUES = np.array(
    [
        [1.5, 3, 1, 1, 2, 86400, NAN, NAN],
        [NAN, 4, NAN, 0, 3, NAN, 3600, NAN],
        [-2, NAN, 0, -1, 1, -0.5, 0.25, NAN],
        [0, -1, 1, 2, 0, NAN, 0, NAN],
    ]
)


@pytest.mark.parametrize("repeats", [1, 600])
@pytest.mark.parametrize("container", FRAMES)
def test_mixed_columns(container, repeats):
    X = FRAMES[container]({name: values * repeats for name, values in MIXED.items()})
    schema, table = learn_schema(X)
    assert schema.feature_names.tolist() == list(MIXED)
    assert schema.n_levels.tolist() == [-1, -1, -1, 3, 4, -1, -1, -1]
    assert schema.levels[3].tolist() == ["", "Zürich", "東京"]
    assert_fit_for_kernels(table)
    assert_array_equal(table_values(table), np.tile(MIXED_VALUES, (repeats, 1)))


@pytest.mark.parametrize("container", FRAMES)
def test_mixed_rows_alone_after_a_fit_on_another_container(container):
    schema, _ = learn_schema(pl.DataFrame(MIXED))
    whole = FRAMES[container](MIXED)
    for row, expected in enumerate(MIXED_VALUES):
        fresh = FRAMES[container]({name: values[row : row + 1] for name, values in MIXED.items()})
        for X in (fresh, whole[row : row + 1]):
            assert_array_equal(table_values(read_table(schema, X)), [expected])


def test_lists_and_object_arrays_mix_text_and_numbers():
    rows = [list(row) for row in zip(*MIXED.values(), strict=True)]
    assert_array_equal(values_of(rows), MIXED_VALUES)
    assert_array_equal(values_of(np.array(rows, dtype=object)), MIXED_VALUES)
    schema, _ = learn_schema(rows)
    assert_array_equal(table_values(read_table(schema, rows[:1])), MIXED_VALUES[:1])
    assert rows[0][3] == "Zürich"


def test_one_pandas_row_is_read_as_among_others_for_any_pair_of_dtypes():
    columns = [
        pd.Series([0.1, NAN], dtype="float32"),
        pd.Series([2**60 + 1, 2**60]),
        pd.Series([2**63 + 1, 1], dtype="uint64"),
        pd.Series([True, False]),
        pd.Series([1, None], dtype="Int8"),
        pd.Series([0.5, None], dtype="double[pyarrow]"),
        pd.Series([2**60 + 1, 2**60], dtype="category"),
        pd.Series([7, None], dtype=object).astype(pd.CategoricalDtype([7, 8])),
        pd.Series([True, None], dtype="category"),
        pd.Series(["a", None]),
        pd.Series(["a", None], dtype="category"),
        pd.Series([0, 3], dtype=pd.SparseDtype(int, 0)),
        pd.Series(pd.to_datetime([123456789, None])),
        pd.Series(pd.to_timedelta([123456789, None])),
    ]
    pairs = combinations_with_replacement(columns, 2)
    for (one, other), categorical in product(pairs, ["from_dtype", None]):
        X = pd.DataFrame({"a": one, "b": other})
        schema, table = learn_schema(X, categorical)
        alone = [table_values(read_table(schema, X[row : row + 1]))[0] for row in range(2)]
        assert_array_equal(alone, table_values(table), err_msg=str(X.dtypes))


@pytest.mark.parametrize("dtype", [*"?bBhHiIlLefdg", ">i4", ">f2"])
def test_every_real_dtype(dtype):
    X = np.array([[0, 1], [1, 1], [1, 0]], dtype=dtype)
    for categorical in (None, [0]):
        table = learn_schema(X, categorical)[1]
        assert_fit_for_kernels(table)
        assert_array_equal(table_values(table), X)


class Colour(str, Enum):  # noqa: UP042
    RED = "red"


DECIMALS = [Decimal("0.3"), None, Decimal("123456.789012")]
CLOCK = [time(1, 0, 0, 1), None]
COLUMNS = {
    "cells": (
        [Fraction(1, 4), Decimal("NaN"), pd.NA, pd.NaT, np.float16(2), np.True_, -(10**400)],
        [0.25, NAN, NAN, NAN, 2, 1, -np.inf],
    ),
    "text_cells": ([NAN, "red", pd.NA, Colour.RED, np.str_("a"), None], [-1, 1, -1, 1, 0, -1]),
    "bytes": ([b"\xff", None, b"a"], [1, -1, 0]),
    "decimal": (DECIMALS, [0.3, NAN, 123456.789012]),
    "decimal_polars": (pl.Series(DECIMALS, dtype=pl.Decimal(scale=6)), [0.3, NAN, 123456.789012]),
    "decimal_arrow": (pa.array(DECIMALS), [0.3, NAN, 123456.789012]),
    "nan_and_null": (pl.Series([NAN, None, 1.0]), [NAN, NAN, 1]),
    "half_arrow": (pa.array([np.float16(0.5), None], pa.float16()), [0.5, NAN]),
    "time": (CLOCK, [3600.000001, NAN]),
    "time_polars": (pl.Series(CLOCK), [3600.000001, NAN]),
    "time_arrow": (pa.array(CLOCK), [3600.000001, NAN]),
    "time32_arrow": (pa.array([5, None], pa.time32("s")), [5, NAN]),
    "date": ([date(1970, 1, 3), None], [172800, NAN]),
    "date_polars": (pl.Series([date(1970, 1, 3), None]), [172800, NAN]),
    "date_arrow": (pa.array([date(1970, 1, 3), None]), [172800, NAN]),
    "period": (pd.PeriodIndex(["1970-02", None], freq="M"), [31 * 86400, NAN]),
    "month": ([np.datetime64("1970-02"), np.datetime64("NaT", "M")], [31 * 86400, NAN]),
    "cut": (pd.cut([5, 0.5, 99, 5], [0, 1, 10]), [1, 0, NAN, 1]),
    "null_in_dictionary": (
        pa.chunked_array(
            [pa.array(v).dictionary_encode(null_encoding="encode") for v in (["b", None], ["a"])]
        ),
        [1, -1, 0],
    ),
    "nan_in_dictionary": (pa.array([2.5, NAN, 0.5]).dictionary_encode(), [1, -1, 0]),
    "sparse_around_one": (pd.arrays.SparseArray([1, 1, 4], fill_value=1), [1, 1, 4]),
}
for name, value in {"Int128": 2**100, "UInt128": 2**127, "Float16": 0.5}.items():
    if dtype := getattr(pl, name, None):  # The lowest polars that is tested lacks these.
        COLUMNS[name] = pl.Series([value, None, 1], dtype=dtype), [float(value), NAN, 1]


@pytest.mark.parametrize("case", COLUMNS)
def test_uncommon_columns(case):
    column, expected = COLUMNS[case]
    X = frame_of(column)
    schema, table = learn_schema(X)
    assert_fit_for_kernels(table)
    assert_array_equal(table_values(table).ravel(), expected)
    for row, value in enumerate(expected):
        assert_array_equal(table_values(read_table(schema, X[row : row + 1])), [[value]])


@pytest.mark.parametrize("dtype", ["U5", "S5", "T"])
def test_numpy_strings_are_levels(dtype):
    X = np.array([["b", "10"], ["a", "9"]], dtype=dtype)
    assert_array_equal(values_of(X), [[1, 0], [0, 1]])


def test_masks_hide_any_type():
    text = np.ma.array([["a"], ["b"]], mask=[[True], [False]])
    assert_array_equal(values_of(text), [[-1], [0]])
    whole = np.ma.array(np.array([[1, 2], [3, 4]]).view(np.matrix), mask=[[0, 1], [0, 0]])
    assert_array_equal(values_of(whole), [[1, NAN], [3, 4]])


def test_an_instant_is_one_number_in_any_unit_and_zone():
    milliseconds = np.random.default_rng(0).integers(-4e12, 4e12, 200)
    moments = pd.Series(milliseconds.astype("M8[ms]"))
    schema, table = learn_schema(frame_of(moments))
    np.testing.assert_allclose(table.columns[0], milliseconds / 1000, rtol=1e-15)
    for unit in ("ms", "us", "ns"):
        zoned = moments.dt.as_unit(unit).dt.tz_localize(UTC)
        zoned = zoned.dt.tz_convert(timezone(timedelta(hours=9)))
        arrow, cells = pa.array(zoned), zoned.tolist()
        scalars = list(zoned.dt.tz_convert(None).to_numpy())
        python = [cell.to_pydatetime() for cell in cells]
        for column in (zoned, arrow, pl.from_arrow(arrow), cells, python, scalars):
            assert_array_equal(
                table_values(read_table(schema, frame_of(column))), table_values(table)
            )


def test_numbers_are_not_copied():
    array = np.random.default_rng(0).random((2000, 3), dtype=np.float32)
    schema, table = learn_schema(array)
    assert table.matrix is array
    assert read_table(schema, array).matrix is array
    assert np.shares_memory(learn_schema(pd.DataFrame(array, copy=False))[1].matrix, array)
    columns = {"a": array[:, 0].copy(), "b": np.arange(2000, dtype=np.int16)}
    for X in (pd.DataFrame(columns, copy=False), pl.DataFrame(columns), pa.table(columns)):
        for held, given in zip(learn_schema(X)[1].columns.values(), columns.values(), strict=True):
            assert np.shares_memory(held, given)


def test_sorted_sparse_rows_are_read_in_place():
    X = sparse.random_array((200, 30), density=0.1, format="csr", random_state=0)
    held = learn_schema(X)[1].matrix
    for part in "data", "indices", "indptr":
        assert np.shares_memory(getattr(held, part), getattr(X, part))


def test_a_huge_sparse_matrix_stays_sparse():
    X = sparse.coo_array(([5, 2], ([0, 9], [7, 999_999])), shape=(100_000, 1_000_000))
    schema, table = learn_schema(X, [7])
    assert table.matrix.nnz == 2
    assert schema.levels[7].tolist() == [0, 5]
    assert np.flatnonzero(read_table(schema, X).columns[7]).tolist() == [0]


def test_sparse_columns_beside_dense_ones_stay_sparse():
    X = pd.DataFrame({"size": [0.5, 2.0], "kind": ["b", "a"]})
    table = learn_schema(pd.get_dummies(X, sparse=True))[1]
    assert table.matrix.nnz == 2
    assert_array_equal(table_values(table), [[0.5, 0, 1], [2, 1, 0]])


def test_sparse_indices_are_checked_afresh():
    X = sparse.csr_array(np.array([[1.0, 2.0]]))
    assert X.has_canonical_format
    X.indices[:] = [1, 0]
    assert learn_schema(X)[1].matrix.data.tolist() == [2, 1]
    X.indices[:] = [0, 5]
    with pytest.raises(ValueError, match="not a valid sparse matrix"):
        learn_schema(X)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones(3), "Reshape your data"),
        ([1.0, 2.0], "Reshape your data"),
        (["ab", "cd"], "Reshape your data"),
        (pd.Series([1.0]), "Reshape your data"),
        (sparse.coo_array(np.ones(3)), "Reshape your data"),
        (np.ones((2, 2, 2)), "got 3D array"),
        (None, "X is None"),
        ([], "0 sample"),
        (pl.DataFrame({"a": []}), "0 sample"),
        (np.ones((12, 0)), r"0 feature\(s\) \(shape=\(12, 0\)\) while a minimum of 1 is required"),
        ([[1, 2], [3]], "Row 1 of X"),
        ([[1, 2], "ab"], "Row 1 of X"),
        ([{"a": 1}, {"b": 1}], r"differ in the keys \['a', 'b'\]"),
        ([{"a": 1}, [1]], "Row 1 of X"),
        (np.ones((2, 1), dtype=complex), "Complex data not supported"),
        (sparse.eye_array(2, dtype=complex), "Complex data not supported"),
        (pd.DataFrame({"z": [1j]}), "column 'z'.*Complex data not supported"),
        (pd.DataFrame({"zip": ["A1", 12]}), r"column 'zip'.*mixes numbers \(12\) and text"),
        ([[0, 1.5], [0, "x"]], "column 1.*mixes numbers"),
        (pa.table([[1], [2]], names=["a", "a"]), "duplicates:\n- a"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "duplicates:\n- a"),
    ],
)
def test_bad_values(X, message):
    with pytest.raises(ValueError, match=message):
        learn_schema(X)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.zeros(2, dtype=[("a", "f8")]), "structured array"),
        ({"a": [1]}, "list of mappings"),
        (pl.DataFrame({"tags": [[1], [2]]}), "column 'tags'.*not 'list'"),
        (pd.DataFrame({"a": ["x", {}]}), "column 'a'.*argument must be .* string.* number"),
        (pd.DataFrame({"a": [1], 7: [2]}), "string names(.|\n)*- 7"),
    ],
)
def test_bad_types(X, message):
    with pytest.raises(TypeError, match=message):
        learn_schema(X)


@pytest.mark.parametrize(
    "X", [np.broadcast_to(0.0, (MAX_ROWS + 1, 1)), sparse.coo_array((MAX_ROWS + 1, 1))]
)
def test_too_many_rows(X):
    for read in (count_rows, learn_schema, partial(read_table, learn_schema([[0.0]])[0])):
        with pytest.raises(ValueError, match="limit is 2,147,483,647"):
            read(X)


def test_frame_libraries_are_optional():
    script = """
import sys
sys.modules.update(pandas=None, polars=None, pyarrow=None)
from gbdt_hist._input.schema_inference import learn_schema
from gbdt_hist._input.reading import read_table
from gbdt_hist._input.targets import learn_labels
assert read_table(learn_schema([["a", 1.0], [None, 2.0]])[0], [["a", None]]).n_rows == 1
assert learn_labels(["b", "a"], 2)[1].tolist() == [1, 0]
"""
    subprocess.run([sys.executable, "-c", script], check=True)
