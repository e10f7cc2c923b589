"""Ordered categories."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import gbdt_hist
from gbdt_hist import HistGBRegressor
from gbdt_hist._input.reading import read_table
from gbdt_hist._input.schema_inference import learn_schema
from gbdt_hist._plots.words import question
from tests.cluster.threads import assert_same_model, fit_on_threads
from tests.containers import table_values

SIZES = ["S", "M", "L", "XL", "XXL"]
CODES = np.random.default_rng(0).choice([-1, 0, 1, 3, 4], 600)
Y = CODES + 4 * np.random.default_rng(1).standard_normal(600)


def ordered(levels=SIZES, codes=CODES):
    return pd.DataFrame({"size": pd.Categorical.from_codes(codes, levels, ordered=True)})


def new_model():
    return HistGBRegressor(max_iter=10, monotonic_cst={"size": 1}, random_state=0)


@pytest.mark.parametrize(
    "X",
    [
        ordered(),
        ordered([9, -2, 7, 3, 0]),
        ordered([2, 1, "3+", "?", 0.5]),
        ordered(pd.interval_range(8, 13)),
        ordered(pd.to_datetime(["2020", "2010", "2030", "2000", "2005"])),
        pa.table(ordered()),
        pa.concat_tables([pa.table(ordered()[:9]), pa.table(ordered()[9:])]),
    ],
)
def test_the_model_is_that_of_the_positions(X, tmp_path):
    positions = pd.DataFrame({"size": np.where(CODES < 0, np.nan, CODES)})
    expected = new_model().fit(positions, Y).predict(positions)
    model = new_model().fit(X, Y)
    model.save(tmp_path / "model")
    for each in (model, pickle.loads(pickle.dumps(model)), gbdt_hist.load(tmp_path / "model")):
        assert_array_equal(each.predict(X), expected)
        assert_array_equal([each.predict(X[row : row + 1])[0] for row in range(9)], expected[:9])


def test_levels_match_by_value_even_if_no_row_had_them():
    schema, _ = learn_schema(ordered(codes=[0, 4]))
    given = ["XL", "S", "new", None, "L"]
    for X in (
        pd.DataFrame({"size": given}),
        pd.DataFrame({"size": pd.Categorical(given, ordered=True)}),
        pl.DataFrame({"size": given}),
        [{"size": size} for size in given],
    ):
        expected = [3, 0, np.nan, np.nan, 2]
        assert_array_equal(table_values(read_table(schema, X)).ravel(), expected)
        assert_array_equal(table_values(read_table(schema, X[:1])).ravel(), expected[:1])


def test_intervals_match_the_text_that_a_csv_holds():
    X = pd.DataFrame({"band": pd.cut([15, 0.2, 3], [-np.inf, 0.5, 10, 20])})
    schema, _ = learn_schema(X)
    assert table_values(read_table(schema, X.astype(str))).ravel().tolist() == [2, 0, 1]


def test_a_named_column_and_an_enum_have_no_order():
    enum = pl.DataFrame({"size": SIZES}, {"size": pl.Enum(SIZES)})
    assert learn_schema(ordered(), ["size"])[0].is_categorical.all()
    with pytest.raises(ValueError, match="If its levels have an order"):
        new_model().fit(enum, range(5))


def test_workers_and_a_warm_start_keep_the_order():
    X = ordered(codes=np.sort(CODES))
    model = new_model().fit(X, Y)
    assert_same_model(fit_on_threads(new_model(), X, Y), model)
    assert model.set_params(warm_start=True, max_iter=12).fit(X, Y).n_iter_ == 12


def test_an_undeclared_level_is_not_a_missing_value(tmp_path):
    new_model().fit(ordered(), CODES + 20 * (CODES < 0)).save(tmp_path / "model")
    model = gbdt_hist.load(tmp_path / "model")
    middle, missing = model.predict(pd.DataFrame({"size": ["L", None]}))
    assert model.predict([{"size": "xl"}]) == middle != missing
    with pytest.warns(UserWarning, match="'size'.*'xl'.*middle level"):
        assert_array_equal(model.predict(pd.DataFrame({"size": ["xl"] * 30})), middle)


def test_a_warm_start_learns_the_levels_that_the_type_gains():
    effects, codes = np.array([9, 0, -9, 1, 5.0]), np.arange(500) % 5
    old, new = ordered(["M", "XL"], codes % 2), ordered(codes=codes)
    model = HistGBRegressor(max_iter=10, warm_start=True).fit(old, codes % 2)
    before = model.predict(old)
    model.set_params(max_iter=100).fit(new, effects[codes])
    assert model._model.schema.orders[0].levels.tolist() == SIZES
    assert model.score(new, effects[codes]) > 0.999
    assert_array_equal(list(model.staged_predict(old))[9], before)
    with pytest.raises(ValueError, match=r"'size'.*share no level"):
        model.fit(ordered(["a", "b"], codes % 2), codes)


def test_a_plot_names_the_last_level_that_goes_left():
    codes = np.repeat([0, 1, 2, 3, 4], 40)
    model = HistGBRegressor(max_iter=1).fit(ordered(codes=codes), codes > 1)._model
    words = question(model.forest.tree(0), 0, model.schema, model.forest.splits)
    assert words == ("size\n≤ M", True)
