"""`nodes` holds all that it takes to predict, and `importances` are its totals."""

import json
import warnings

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from gbdt_hist import HistGBClassifier, HistGBRegressor
from gbdt_hist.export import from_lightgbm
from gbdt_hist.shap import Explainer


def table(n_rows=3000):
    rng = np.random.default_rng(0)
    shops, sizes = rng.integers(150, size=n_rows), ["S", "M", "L"]
    X = pd.DataFrame(
        {
            "x": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "city": rng.choice(['O"slo', "Rome, IT", "Nice", None], n_rows),
            "shop": pd.Categorical(shops),
            "size": pd.Categorical(rng.choice([*sizes, None], n_rows), sizes, ordered=True),
            "unused": 1.0,
        }
    )
    y = X["x"].fillna(2) + (X["city"] == "Nice") + rng.normal(size=150)[shops] + X["size"].cat.codes
    return X, y.to_numpy()


def walk(nodes, row):
    """The leaf that a row reaches in each tree."""
    for root in np.flatnonzero(nodes["node"] == 0):
        at = root
        while nodes["left"][at] >= 0:
            value = row[nodes["feature_name"][at]]
            if pd.isna(value):
                goes_left = nodes["missing_left"][at]
            elif not nodes["levels"][at]:
                goes_left = value <= nodes["threshold"][at]
            else:
                goes_left = (value in json.loads(nodes["levels"][at])) == nodes["levels_left"][at]
            child = root + nodes["left" if goes_left else "right"][at]
            assert nodes["parent"][child] == nodes["node"][at]
            assert nodes["depth"][child] == nodes["depth"][at] + 1
            at = child
        yield at


def leaf_value(nodes, leaf, row):
    value = np.array(nodes["value"][leaf], ndmin=1)
    terms = json.loads(nodes["terms"][leaf]) if "terms" in nodes else []
    inputs = [row[term["feature_name"]] for term in terms]
    for term, x in zip(terms, inputs, strict=True) if np.isfinite(inputs).all() else ():
        value[term["output"]] += term["slope"] * (x - term["centre"])
    return value


@pytest.mark.filterwarnings("ignore:.*level")
@pytest.mark.parametrize("n_targets", [1, 2])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"min_samples_leaf": 2000},
        {"multi_strategy": "shared_tree"},
        {"linear_leaves": True},
        {"linear_leaves": True, "multi_strategy": "shared_tree"},
    ],
)
def test_walking_the_table_predicts(n_targets, parameters):
    X, y = table()
    y = y if n_targets == 1 else np.c_[y, y**2]
    with warnings.catch_warnings(action="ignore"):
        model = HistGBRegressor(max_iter=5, **parameters).fit(X, y)
    nodes = model.nodes()
    unseen = X[:10].assign(city="Bonn", shop=999, size="XL")
    for rows in X[:40], unseen:
        expected = zip(model.predict(rows), model.apply(rows), strict=True)
        for row, (score, leaves) in zip(rows.to_dict("records"), expected, strict=True):
            reached = list(walk(nodes, row))
            assert_array_equal(nodes["leaf"][reached], leaves)
            values = np.array([leaf_value(nodes, leaf, row) for leaf in reached])
            assert_allclose(values.reshape(-1, n_targets).sum(axis=0), score)
    roots = np.array(nodes["value"][nodes["node"] == 0].tolist())
    assert_allclose(roots.reshape(-1, n_targets).sum(axis=0), model.predict(X).mean(0), atol=0.1)
    for frame in pd.DataFrame(nodes), pl.DataFrame(nodes), pa.table(nodes):
        assert frame.shape == (len(nodes["tree"]), len(nodes))


def test_importances_are_totals_of_the_nodes():
    X, y = table()
    model = HistGBClassifier(max_iter=3).fit(X, np.digitize(y, [0, 2]))
    splits = pd.DataFrame(model.nodes()).query("leaf < 0").groupby("feature_name")
    totals = {"gain": splits["gain"].sum(), "splits": splits.size(), "cover": splits["count"].sum()}
    for kind, expected in totals.items():
        assert_allclose(model.importances(kind), expected.reindex(X.columns, fill_value=0))
    gains = model.importances()
    assert_allclose(gains / gains.sum(), model.feature_importances_)
    for kind in "split", None, []:
        with pytest.raises(ValueError, match="kind must be 'gain', 'splits' or 'cover'"):
            model.importances(kind)
    for method in HistGBClassifier().nodes, HistGBClassifier().importances:
        with pytest.raises(NotFittedError):
            method()


def test_a_model_of_lightgbm_reads_as_it_does_there():
    X, y = table()
    X = X[["x"]].assign(other=np.sin(y))
    booster = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1).fit(X, y).booster_
    model = from_lightgbm(booster.model_to_string())
    assert_array_equal(model.importances("splits"), booster.feature_importance("split"))
    assert_allclose(model.importances("gain"), booster.feature_importance("gain"), rtol=1e-5)
    theirs, ours = booster.trees_to_dataframe(), pd.DataFrame(model.nodes())
    theirs = theirs.assign(tree=theirs["tree_index"], depth=theirs["node_depth"] - 1)
    columns = ["tree", "depth", "count", "value"]
    assert_allclose(*(each[columns].sort_values(columns) for each in (ours, theirs)), atol=1e-4)


def test_calendar_parts_and_words_count_for_their_columns():
    rng = np.random.default_rng(0)
    words = np.array(["late", "fine", *(f"word{a}{b}" for a in "abcdefgh" for b in "abcdefgh")])
    notes = [" ".join(rng.choice(words, 8)) for _ in range(1000)]
    X = pd.DataFrame({"note": notes, "day": pd.date_range("2020", periods=1000)})
    y = X["note"].str.contains("late") + 2.0 * (X["day"].dt.day_of_week > 4)
    model = HistGBRegressor(max_iter=2, max_leaf_nodes=4).fit(X, y)
    splits = pd.DataFrame(model.nodes()).query("leaf < 0")
    assert set(splits[["feature", "feature_name", "derived"]].itertuples(index=False)) == {
        (0, "note", 'count of "late" in note'),
        (1, "day", "weekday of day"),
    }
    assert model.importances("splits").tolist() == splits.groupby("feature").size().tolist()
    explanation = Explainer(model)(X)
    assert_allclose(explanation.values.sum(axis=1) + explanation.base_values, model.predict(X))
    assert explanation.data[:, 0].tolist() == notes
