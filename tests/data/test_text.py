"""Amounts and dates that arrive as text, and levels that arrive as numbers."""

import io
import pickle
import uuid
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from gbdt_hist import HistGBClassifier, HistGBRegressor
from gbdt_hist._input.reading import read_table
from gbdt_hist._input.schema_inference import learn_schema
from tests.cluster.threads import assert_same_model, fit_on_threads
from tests.containers import FRAMES, table_values

pytestmark = pytest.mark.filterwarnings("error")

NAN = np.nan
DAY = 86400
CENTS = np.random.default_rng(0).integers(-(10**5), 10**6, 3000) / 100
PRICES = [f"{value:.2f}" for value in CENTS]
INSTANTS = pd.Timestamp("2024-01-01") + pd.to_timedelta((CENTS * 1000).round(), "s")


def frame(values):
    return pd.DataFrame({"c": values})


def read(schema, X):
    return table_values(read_table(schema, X)).ravel()


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["12.50", " 12.7", "3 ", ".5", None], [12.5, 12.7, 3, 0.5, NAN]),
        (["1,234.50", "12,34,567.25", "7"], [1234.5, 1234567.25, 7]),
        (["1,234", "950"], [1234, 950]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1.234,50", "0,5", "1 000,25", "1.000"], [1234.5, 0.5, 1000.25, 1000]),
        (["1'234.50", "5.5-"], [1234.5, -5.5]),
        (["$12", "-$3", "$-4", "($5)", "6"], [12, -3, -4, -5, 6]),
        (["12,50\xa0€", "3 €"], [12.5, 3]),
        (["USD 1.25", "USD 3"], [1.25, 3]),
        (["1.5 kg", "2 kg"], [1.5, 2]),
        (["12%", "7.5 %", "0"], [12, 7.5, 0]),
        (["-3", "\N{MINUS SIGN}4", "+5"], [-3, -4, 5]),
        (["1e3", "2", "-inf"], [1000, 2, -np.inf]),
        (["0012.50", "0100.00"], [12.5, 100]),
        (["1.5", "", " ", "NA", "n/a", "null", "?", "#N/A"], [1.5] + [NAN] * 7),
        ([1.5, "?", "2.5", 3], [1.5, NAN, 2.5, 3]),
        ([*map(str, range(80, 130)), "?"], [*range(80, 130), NAN]),
        (["1970-01-02", "1970/1/3", "NaT"], [DAY, 2 * DAY, NAN]),
        (["1970-01-01T01:00:00.25Z", "1970-01-01 3:00 +02:00"], [3600.25, 3600]),
        (["1970-01-01 00:01:00 UTC", "1970-01-01 00:00:00-0100"], [60, 3600]),
        (["9:30", "23:59:59"], [34200, DAY - 1]),
    ],
)
def test_text_is_read_as_the_values_that_it_writes(texts, expected):
    schema, table = learn_schema(frame(texts))
    assert not schema.levels
    assert_array_equal(table_values(table).ravel(), expected)
    schema = pickle.loads(pickle.dumps(schema))
    assert_array_equal([read(schema, [{"c": text}])[0] for text in texts], expected)


@pytest.mark.parametrize(
    "texts",
    [
        ["007", "12", "300"],
        [f"{code:05}" for code in range(500, 99000, 97)] + ["NA"],
        [str(code) for code in range(10000, 99000, 97)] + ["-1", "?"],
        [f"+47{code}" for code in range(10**7, 10**7 + 999)],
        [f"912 345 {code}" for code in range(100, 999)],
        [f"10.0.{code // 200}.{code % 200}" for code in range(999)],
        ["1001.0", "1002.0"],
        ["1E3", "2E4"],
        ["50-", "55-"],
        ["3.1", "3.9", "3.10"],
        ["1.5", "2.5", "large"],
        ["01/02/2024", "01/03/2024"],
        ["NA", "EU", ""],
        pd.Categorical(PRICES),
    ],
)
def test_codes_stay_levels(texts):
    assert learn_schema(frame(texts))[0].levels[0].tolist() == sorted(set(texts))


@pytest.mark.parametrize(
    "texts",
    [
        ["1.0", "1.1", "2.5"],
        ["-1", "-2", "3"],
        [*map(str, range(1, 600)), "-"],
        [f"{stem}.{digit}" for stem in range(250, 350) for digit in range(1, 5)],
        [f"{stem}.{end}" for stem in range(250, 270) for end in ("1", "10", "01")],
        [f"{day}/{month}/2024" for day in range(1, 20) for month in range(1, 5)],
    ],
)
def test_texts_that_repeat_like_levels_stay_levels(texts):
    with warnings.catch_warnings(action="ignore"):
        schema, _ = learn_schema(frame(texts * 5))
    assert schema.levels[0].tolist() == sorted(texts)
    assert_array_equal(read(schema, frame(["V57"])), [-1])


@pytest.mark.parametrize("texts", [PRICES, [*map(str, range(40, 230)), "?"]])
def test_prices_and_measurements_are_numbers_even_if_they_repeat(texts):
    assert not learn_schema(frame(texts * 5))[0].levels


def test_whole_numbers_that_floats_would_merge_stay_levels():
    texts = [*map(str, range(1000)), str(5 * 10**17), str(5 * 10**17 + 1), "NULL"]
    with pytest.warns(UserWarning, match="unordered levels"):
        assert len(learn_schema(frame(texts))[0].levels[0]) == len(texts)


def test_named_text_stays_levels():
    assert learn_schema(frame(PRICES), ["c"])[0].levels[0].tolist() == sorted(set(PRICES))


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([*PRICES, "refund"], "'refund' is not one"),
        ([*PRICES, "5x5"], "'5x5' is not one"),
        ([*PRICES, "12,5"], "'12,5' is not one"),
        ([*(f"${price}" for price in PRICES), "€3"], "'€3' is not one"),
        ([*(f"{price}%" for price in PRICES), "0.5"], "'0.5' is not one"),
        ([f"{n:,}".replace(",", ".") for n in range(900, 1100)], "'1.000' may mark decimals"),
        ([*INSTANTS.astype(str), "2024-02-30"], "'2024-02-30' is no"),
        (INSTANTS.strftime("%d/%m/%Y").unique(), "'01/01/2024' is no ISO.*to_datetime"),
        (INSTANTS.strftime("%b %d, %Y %H:%M"), "is no ISO"),
    ],
)
def test_doubt_among_many_values_is_an_error(texts, message):
    with pytest.raises(ValueError, match=f"column 'c'.*{message}"):
        learn_schema(frame(texts))


@pytest.mark.parametrize(
    "texts", [list(map(str, range(2000))), PRICES + [f"V{code}" for code in range(50)]]
)
def test_many_levels_that_may_be_amounts_are_not_silent(texts):
    with pytest.warns(UserWarning, match="Column 'c'.*unordered levels"):
        assert learn_schema(frame(texts))[0].levels


@pytest.mark.parametrize("container", ["pandas", "pandas_object", "pandas_arrow", "polars"])
def test_text_gives_the_model_of_clean_data(container):
    clean = pd.DataFrame({"price": CENTS, "at": INSTANTS[::-1]})
    text = FRAMES[container]({"price": PRICES, "at": clean["at"].astype(str).tolist()})
    y = np.sin(CENTS / 999) + CENTS[::-1] / 9999
    expected = HistGBRegressor(max_iter=5, random_state=0).fit(clean, y).predict(clean)
    model = HistGBRegressor(max_iter=5, random_state=0).fit(text, y)
    for X in (text, clean, clean.to_dict("records")):
        assert_array_equal(model.predict(X), expected)
        assert_array_equal(model.predict(X[:1]), expected[:1])


def test_an_array_of_strings_may_hold_amounts():
    schema, table = learn_schema(np.array([[1.5, "a"], [NAN, "b"]]))
    assert_array_equal(table_values(table), [[1.5, 0], [NAN, 1]])
    assert list(schema.levels) == [1]


def test_predict_keeps_the_notation_of_fit():
    schema, _ = learn_schema(frame(["1,5", "2,25"]))
    assert_array_equal(read(schema, frame(["1,234", "1.234", 1.234])), [1.234, 1234, 1.234])
    assert_array_equal(read(schema, frame(pd.Categorical(["1,5", "junk"])[[0, 0]])), [1.5, 1.5])
    with pytest.raises(ValueError, match=r"column 'c'.*'1\.5' is not one"):
        read(schema, [{"c": "1.5"}])


def test_workers_agree_on_a_notation_that_only_one_can_see():
    X = frame([None] * 100 + [str(row) for row in range(899)] + ["0,5"])
    model, y = HistGBRegressor(max_iter=3, random_state=0), np.arange(1000.0)
    on_threads = fit_on_threads(model, X, y)
    assert on_threads.is_categorical_ is None
    assert_same_model(on_threads, model.fit(X, y))


@pytest.mark.skipif(not hasattr(pa, "uuid"), reason="pyarrow 18 added the type.")
def test_uuids_are_the_levels_that_their_text_is():
    ids = [uuid.UUID(int=value) for value in (7, 3)]
    schema, _ = learn_schema(frame([*ids, None]))
    arrow = pa.table({"c": pa.array([each.bytes for each in ids], pa.uuid())})
    for X in (frame(ids), frame(list(map(str, ids))), arrow):
        assert_array_equal(read(schema, X), [1, 0])


def test_a_category_may_mix_numbers_and_text():
    values = [1, 2.5, "3+", "01"]
    X = frame(pd.Categorical(values))
    schema, _ = learn_schema(X)
    assert schema.levels[0].tolist() == ["01", "1", "2.5", "3+"]
    for given in (X, frame(values), frame(list(map(str, values)))):
        assert_array_equal(read(schema, given), [1, 2, 3, 0])
    assert_array_equal(read(schema, X[1:2]), [2])
    with pytest.raises(ValueError, match="Cannot read y: it mixes"):
        HistGBClassifier().fit(X, values)


@pytest.mark.parametrize("reader", [pd.read_csv, pl.read_csv])
@pytest.mark.parametrize(
    ("rows", "expected"), [("007,\n10,", [0, 2]), ("1.50,\n10,", [1, 2]), ("True,", [4])]
)
def test_a_short_csv_finds_its_levels(reader, rows, expected):
    schema, _ = learn_schema(frame(["007", "1.50", "10", "3A", "True"]))
    X = reader(io.StringIO(f"c,other\n{rows}\n,1\n"))[["c"]]
    assert_array_equal(read(schema, X), [*expected, -1])
    assert_array_equal(read(schema, X[:1]), expected[:1])


@pytest.mark.parametrize(
    ("number", "message"),
    [(1, "1 could be '01' or '1'"), (2, "2 is none of its levels"), (2.0**60, "lost digits")],
)
def test_a_number_must_spell_one_level(number, message):
    schema, _ = learn_schema(frame(["1", "01", str(2**60), "x"]))
    with pytest.raises(ValueError, match=f"column 'c'.*{message}.*dtype=str"):
        read(schema, frame([number]))


@pytest.mark.parametrize("given", ["train.csv", Path("train.csv"), io.StringIO("a\n1")])
def test_a_path_is_called_one(given):
    X, y = np.zeros((4, 1)), [0, 1, 0, 1]
    with pytest.raises(ValueError, match=r"X is .* not data.*read_csv"):
        HistGBRegressor().fit(given, y)
    with pytest.raises(ValueError, match=r"y is .* not data"):
        HistGBClassifier().fit(X, given)
