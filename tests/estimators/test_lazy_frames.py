"""Frames that are read through narwhals give the model that their pandas equivalent gives."""

import duckdb
import ibis
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest

from gbdt_hist import HistGBClassifier, HistGBRegressor

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "price": np.where(rng.random(300) < 0.1, np.nan, rng.normal(size=300)),
        "units": pd.array(rng.choice([1, 2, 3, None], 300), "Int64"),
        "city": rng.choice(["Oslo", "Rome", None], 300),
        "size": pd.Categorical(rng.choice(["s", "m", "l"], 300)),
        "day": pd.date_range("2020", periods=300),
        "is_new": rng.random(300) < 0.5,
    }
)
Y = X.price.fillna(2).to_numpy() + (X.city == "Oslo").to_numpy(bool) + (X["size"] == "m").to_numpy()
WEIGHTS = rng.uniform(1, 2, 300)
LIBRARIES = {
    "duckdb": duckdb.from_df,
    "ibis": ibis.memtable,
    "polars": lambda frame: pl.from_pandas(frame).lazy(),
    "narwhals": lambda frame: nw.from_native(pl.from_pandas(frame).lazy()),
}


def fit(*arguments, **keywords):
    return HistGBRegressor(max_iter=5, random_state=0).fit(*arguments, **keywords)


@pytest.mark.parametrize("library", LIBRARIES)
def test_names_and_types_are_kept(library):
    make, expected = LIBRARIES[library], fit(X, Y, WEIGHTS)
    model = fit(make(X.assign(y=Y, w=WEIGHTS)), "y", "w")
    assert model.feature_names_in_.tolist() == list(X)
    np.testing.assert_array_equal(model.is_categorical_, expected.is_categorical_)
    np.testing.assert_array_equal(model.predict(make(X)), expected.predict(X))
    np.testing.assert_array_equal(model.shap_values(make(X)), expected.shap_values(X))
    with pytest.raises(ValueError, match="same order"):
        model.predict(make(X[X.columns[::-1]]))


@pytest.mark.parametrize("library", LIBRARIES)
def test_separate_targets(library):
    make, expected = LIBRARIES[library], fit(X, Y, X_val=X, y_val=Y)
    model = fit(make(X), make(pd.DataFrame({"y": Y})), X_val=make(X), y_val=Y)
    np.testing.assert_array_equal(model.validation_score_, expected.validation_score_)


def test_an_ibis_column_of_labels():
    table = ibis.memtable(X.assign(label=np.where(Y > 1, "high", "low")))
    model = HistGBClassifier(max_iter=20).fit(table.drop("label"), table.label)
    assert model.classes_.tolist() == ["high", "low"]
    assert model.score(table.drop("label"), np.where(Y > 1, "high", "low")) > 0.9


def test_rows_in_no_fixed_order_are_not_paired_with_separate_targets():
    with pytest.raises(ValueError, match="cannot be paired with y"):
        fit(duckdb.from_df(X).order("random()"), Y)


def test_a_name_that_is_no_column():
    with pytest.raises(ValueError, match="y_val='target' is not a column of X_val"):
        fit(X, Y, X_val=duckdb.from_df(X), y_val="target")
