"""Levels, names and the saved form of a schema."""

import pickle
from collections import defaultdict
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from gbdt_hist import HistGBRegressor
from gbdt_hist._estimators.constraints import read_groups
from gbdt_hist._input.reading import read_table
from gbdt_hist._input.schema import Schema
from gbdt_hist._input.schema_inference import learn_schema
from tests.containers import FRAMES, table_values

pytestmark = pytest.mark.filterwarnings("error")

FRAME = pd.DataFrame({"age": [1.5, 2.5], "shop": pd.Categorical([30, 10]), "city": ["b", "a"]})


def codes_of(schema, X):
    return table_values(read_table(schema, X)).ravel().tolist()


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("from_dtype", [0, 1, 1]),
        (None, [0, 0, 1]),
        ([], [0, 0, 1]),
        ([0], [1, 0, 1]),
        (np.array([1, 0]), [1, 1, 1]),
        (["age"], [1, 0, 1]),
        (FRAME.columns[:2], [1, 1, 1]),
        ([True, False, False], [1, 0, 1]),
        ([0, 0, 1], [0, 0, 1]),
        (np.array([0, 1, 0], np.uint8), [0, 1, 1]),
        (pd.Series({"shop": True, "age": False, "city": False}), [0, 1, 1]),
        ({"shop": 0, "age": 1}, [1, 0, 1]),
        (FRAME.dtypes == "category", [0, 1, 1]),
    ],
)
def test_forms_of_categorical_features(choice, expected):
    schema, table = learn_schema(FRAME, choice)
    assert schema.is_categorical.tolist() == expected
    assert table_values(table)[:, 1].tolist() == ([1, 0] if expected[1] else [30, 10])


@pytest.mark.parametrize(
    "choice", ["age", 0, [3], [-1], [0.0], [True], [1, 0, 0, 1], [0, "age"], ["town"]]
)
def test_bad_categorical_features(choice):
    with pytest.raises(ValueError, match="categorical_features"):
        learn_schema(FRAME, choice)


def test_categorical_names_need_named_columns():
    with pytest.raises(ValueError, match="without feature names"):
        learn_schema(np.eye(2), ["age"])


@pytest.mark.parametrize("container", FRAMES)
def test_levels_come_from_the_rows_that_count(container):
    X = FRAMES[container]({"text": ["c", "a", "b", None], "whole": [5, -1, 9, 5]})
    schema, table = learn_schema(X, ["whole"], rows=np.array([0, 2, 3]))
    assert [levels.tolist() for levels in schema.levels.values()] == [["b", "c"], [5, 9]]
    assert table_values(table).tolist() == [[1, 0], [-1, -1], [0, 1], [-1, 0]]


POOLS = {
    "small": np.arange(-300, 300),
    "spread": np.arange(-300, 300) * 10_007,
    "long": np.arange(-300, 300) + 2**62,
    "ends": np.array([-(2**63), -(2**63) + 1, -1, 0, 1, 2**63 - 2, 2**63 - 1]),
    "unsigned": np.array([0, 1, 2**63 - 1, 2**63, 2**64 - 2, 2**64 - 1], dtype=np.uint64),
    "floats": np.array([-np.inf, -2.5, -0.0, 0.0, 1e-50, 0.1, 1.0, 7.0, 1e30, np.inf, np.nan]),
    "narrow": np.arange(-128, 128, dtype=np.int8),
}


@pytest.mark.parametrize("fitted", POOLS)
def test_numeric_codes_equal_a_dictionary(fitted):
    rng = np.random.default_rng(0)
    column = rng.choice(POOLS[fitted], len(POOLS[fitted]))
    schema, _ = learn_schema(column[:, None], [0])
    levels = sorted({value for value in column.tolist() if value == value})
    assert schema.levels[0].tolist() == levels
    for pool in POOLS.values():
        for size in (1, 5, 500):
            values = rng.choice(pool, size)[:, None]
            expected = [levels.index(v) if v in levels else -1 for v in values.ravel().tolist()]
            assert codes_of(schema, values) == expected
            assert codes_of(schema, values.tolist()) == expected


@pytest.mark.parametrize("container", ["pandas_nullable", "pandas_arrow", "polars", "mappings"])
@pytest.mark.parametrize("number", [int, Decimal])
def test_long_identifiers_stay_apart_beside_missing_ones(container, number):
    X = FRAMES[container]({"id": [number(2**60 + 1), None, number(2**60)]})
    schema, table = learn_schema(X, ["id"])
    assert schema.levels[0].tolist() == [2**60, 2**60 + 1]
    assert table.columns[0].tolist() == [1, -1, 0]


def test_levels_that_would_merge_are_refused():
    with pytest.raises(ValueError, match=r"column 0.*as text"):
        learn_schema([[2**70], [2**70 + 1]], [0])
    schema, _ = learn_schema([[2**60], [2**60 + 1], [2**61 + 1]], [0])
    assert codes_of(schema, np.array([[float(2**61 + 1)]])) == [2]
    with pytest.raises(ValueError, match=r"column 0.*several levels"):
        read_table(schema, np.array([[float(2**60)]]))


def test_integer_categories_match_plain_numbers():
    X = pd.DataFrame({"shop": pd.Categorical([30, 10, None], [30, 20, 10])})
    schema, _ = learn_schema(X)
    for dtype in ("float32", "Int16", object):
        assert codes_of(schema, X.astype(dtype)) == [1, 0, -1]
    with pytest.warns(UserWarning, match="X does not have valid feature names"):
        assert codes_of(schema, X.to_numpy()) == [1, 0, -1]


@pytest.mark.parametrize(("fitted", "given"), ["fd", "df"])
def test_fractional_levels_match_across_float_types(fitted, given):
    X = np.array([[0.1], [0.7], [0.3]])
    schema, _ = learn_schema(X.astype(fitted), [0])
    assert codes_of(schema, X.astype(given)) == [0, 2, 1]


def test_an_interaction_group_may_be_a_mask():
    groups = read_groups([[0, 1, 1], [True, False, True], [0, 1]], learn_schema(FRAME)[0])
    assert groups == [(1, 2), (0, 2), (0, 1), ()]


def test_intervals_and_dates_match_by_value():
    schema, _ = learn_schema(pd.DataFrame({"band": pd.cut([1, 5], [0, 2, 9])}))
    other = pd.DataFrame({"band": pd.cut([5, 1, 9.2], [0.0, 2.0, 9.0, 9.5])})
    assert_array_equal(codes_of(schema, other), [1, 0, np.nan])
    days = pd.DataFrame({"day": pd.Categorical(pd.to_datetime(["2020-01-02", "2020-01-01"]))})
    assert codes_of(learn_schema(days)[0], [{"day": date(2020, 1, 2)}]) == [1]


@pytest.mark.parametrize("container", FRAMES)
def test_unseen_levels_are_missing(container):
    schema, _ = learn_schema(FRAME)
    X = FRAMES[container]({"age": [1.0, 1.0], "shop": [20, 30], "city": ["z", "b"]})
    assert codes_of(schema, X) == [1, -1, -1, 1, 1, 1]
    assert codes_of(schema, X[:1]) == [1, -1, -1]


@pytest.mark.parametrize("n_rows", [1, 3])
@pytest.mark.parametrize("container", FRAMES)
@pytest.mark.parametrize(
    ("name", "value"), [("age", "1.5"), ("shop", "30"), ("city", 1), ("age", date(2020, 1, 1))]
)
def test_another_kind_of_value_is_refused(container, n_rows, name, value):
    row = {"age": 1.0, "shop": 30, "city": "a", name: value}
    X = FRAMES[container]({key: [cell] * n_rows for key, cell in row.items()})
    with pytest.raises(ValueError, match=f"column '{name}'.*in fit"):
        read_table(learn_schema(FRAME)[0], X)


@pytest.mark.parametrize("fitted", ["a", date(2020, 1, 1)])
@pytest.mark.parametrize("wrap", [np.array, sparse.csr_array])
def test_a_matrix_of_numbers_cannot_stand_for_other_kinds(fitted, wrap):
    schema, _ = learn_schema([[1.0, fitted]])
    with pytest.raises(ValueError, match=r"column 1.*holds numbers"):
        read_table(schema, wrap([[1.0, 0.0]]))


def test_a_column_that_was_blank_in_fit_takes_anything():
    schema, _ = learn_schema(pd.DataFrame({"note": [np.nan, np.nan]}, dtype=object))
    assert_array_equal(codes_of(schema, pd.DataFrame({"note": ["a", "b"]})), [np.nan] * 2)
    assert codes_of(schema, [{"note": 2}]) == [2]


@pytest.mark.parametrize("n_rows", [1, 2])
@pytest.mark.parametrize("wrap", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("ba", "must be in the same order as they were in fit.\nOut of place:\n- a\n- b\n"),
        ("a", "seen at fit time, yet now missing:\n- b\n"),
        ("abc", "unseen at fit time:\n- c\n"),
    ],
)
def test_other_columns_are_named(given, message, wrap, n_rows):
    schema, _ = learn_schema(pd.DataFrame({"a": [1.0], "b": [2.0]}))
    with pytest.raises(ValueError, match=message):
        read_table(schema, wrap({name: [0.0] * n_rows for name in given}))


def test_an_error_about_validation_data_says_so():
    model = HistGBRegressor(max_iter=1)
    with pytest.raises(ValueError, match=r"(?s)same order.*about X_val.*transform_input"):
        model.fit(FRAME, FRAME["age"], X_val=FRAME.iloc[:, ::-1], y_val=FRAME["age"])


def test_labels_that_are_no_names_still_guard_the_order():
    X = pd.DataFrame(np.eye(2), columns=[10, 20])
    schema = pickle.loads(pickle.dumps(learn_schema(X)[0]))
    assert schema.feature_names is None
    assert codes_of(schema, X) == codes_of(schema, np.eye(2))
    with pytest.raises(ValueError, match="same order"):
        read_table(schema, X[[20, 10]])


def test_a_model_without_names():
    schema, _ = learn_schema(np.eye(2))
    for X in (np.ones((1, 3)), [[1, 2, 3]], sparse.eye_array(3)):
        with pytest.raises(ValueError, match="X has 3 features, but Model is expecting 2 features"):
            read_table(schema, X, "Model")
    with pytest.warns(UserWarning, match="X has feature names"):
        read_table(schema, pd.DataFrame({"a": [1], "b": [2]}))
    with pytest.raises(ValueError, match="fitted without feature names"):
        read_table(schema, [{"a": 1, "b": 2}])
    with pytest.raises(ValueError, match="0 sample"):
        read_table(schema, np.ones((0, 2)))


@pytest.mark.parametrize("city", ["b", None])
@pytest.mark.parametrize("n_rows", [1, 2])
def test_mappings_are_matched_by_key(n_rows, city):
    schema, _ = learn_schema(FRAME)
    rows = [{"city": city, "age": 7, "shop": 10}, {"shop": 10, "city": city, "age": 7}]
    assert codes_of(schema, rows[:n_rows]) == [7, 0, 1 if city else -1] * n_rows
    with pytest.raises(ValueError, match="unseen at fit time:\n- id"):
        read_table(schema, [{**rows[0], "id": 1}] * n_rows)
    with pytest.raises(ValueError, match="missing:\n- city\n- shop"):
        read_table(schema, [defaultdict(float, age=1)] * n_rows)


def test_a_schema_from_levels():
    schema = Schema.from_levels(3, ["age", "shop", "city"], {1: [30, 10], 2: ["b", "a"]})
    assert schema.codes(2, ["b", "a", "z"]).tolist() == [1, 0, -1]
    assert_array_equal(
        table_values(read_table(schema, FRAME)), table_values(learn_schema(FRAME)[1])
    )


def rich_frame():
    text = pd.Series(["a\0", "\ud800é"], dtype=object)
    return FRAME.assign(odd=text, half=pd.Categorical([0.5, 2]), day=[date(2020, 1, 1), None])


def test_state_is_plain_and_complete():
    schema, table = learn_schema(rich_frame())
    state = schema.to_state()
    assert all(type(array) is np.ndarray and array.dtype.kind in "iuf" for array in state.values())
    swapped = {key: array.astype(array.dtype.newbyteorder()) for key, array in state.items()}
    for copy in (Schema.from_state(swapped), pickle.loads(pickle.dumps(schema))):
        assert_array_equal(copy.feature_names, schema.feature_names, strict=True)
        assert_array_equal(table_values(read_table(copy, rich_frame())), table_values(table))


def test_damaged_state_is_refused():
    state = learn_schema(rich_frame())[0].to_state()
    damaged = [
        {"kinds": state["kinds"] + 9},
        {"kinds": state["kinds"][:-1]},
        {"categorical": np.array([1, 2, 3, 99])},
        {"categorical": np.array([1, 4])},
        {"levels_1": np.array([30, 10])},
        {"levels_4": np.array([np.nan])},
        {"levels_2_utf8": np.array([97, 97], dtype=np.uint8)},
        {"levels_2_utf8": np.array([255, 97], dtype=np.uint8)},
        {"names_lengths": np.full(6, 2**32 - 1, dtype=np.uint32)},
    ]
    for key, array in state.items():
        damaged += [{key: None}, {key: array[None]}, {key: array.astype(object)}]
    for change in damaged:
        with pytest.raises(ValueError, match=r"schema|model lacks|levels|utf-8"):
            Schema.from_state(state | change)
