import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from gbdt_hist import HistGBClassifier, HistGBRegressor, load
from gbdt_hist.export import from_lightgbm, to_lightgbm
from tests.export import cases
from tests.export.cases import as_lightgbm_answers, assert_same

pytestmark = pytest.mark.filterwarnings("ignore:LightGBM cannot tell an unseen level")


def booster_of(model):
    return lightgbm.Booster(model_str=to_lightgbm(model))


@pytest.mark.parametrize("task", cases.TASKS)
def test_lightgbm_predicts_and_explains_alike(task):
    model, X = cases.fit(task), cases.known_levels(cases.awkward_frame(1, unseen=True)[0])
    booster = booster_of(model)
    assert_same(booster.predict(X), as_lightgbm_answers(model, X))
    cases.assert_same_contributions(model, booster, X[:40])


@pytest.mark.parametrize("task", cases.TASKS)
def test_a_model_comes_back(task):
    model, X = cases.fit(task), cases.known_levels(cases.awkward_frame(1, unseen=True)[0])
    back = from_lightgbm(to_lightgbm(model))
    assert type(back) is type(model)
    for name in ("loss", "quantile", "tweedie_power"):
        assert getattr(back, name, None) == getattr(model, name, None)
    assert_same(cases.predictions(back, X), cases.predictions(model, X))
    assert_same(back.feature_importances_, model.feature_importances_)


def test_small_whole_levels_stand_for_themselves_in_an_array():
    (X, y), (new, _) = cases.awkward_frame(), cases.awkward_frame(1, unseen=True)
    X, new = X[["x", "shop"]].fillna({"shop": 3}), new[["x", "shop"]]
    matrix = new.to_numpy(float)
    named = HistGBRegressor(max_iter=9).fit(X, y)
    assert_same(booster_of(named).predict(matrix), named.predict(new))
    plain = HistGBRegressor(max_iter=9, categorical_features=[1]).fit(X.to_numpy(float), y)
    assert_same(booster_of(plain).predict(matrix), plain.predict(matrix))


@pytest.mark.parametrize("levels", [[False, True], [0.5, 0.1], ["", 'a"\n'], [2**63 + 1, 2**63]])
def test_levels_of_any_plain_type(levels):
    X = pd.DataFrame({"c": pd.Categorical(levels * 50), "none": pd.Categorical([None] * 100)})
    model = HistGBRegressor(max_iter=3).fit(X, [0, 1] * 50)
    for rows in (X, pd.DataFrame({"c": levels[1:], "none": None}, dtype="category")):
        assert_same(booster_of(model).predict(rows), model.predict(rows))


def test_unseen_levels_that_differ_from_missing_values_are_named():
    X, y = cases.awkward_frame()
    with pytest.warns(UserWarning, match="unseen level from a missing value.*'town'"):
        to_lightgbm(HistGBRegressor(max_iter=9).fit(X[["town"]], y))
    emails = pd.DataFrame({"email": [f"{k}@example.org" if k % 3 else None for k in range(600)]})
    with pytest.raises(ValueError, match=r"'email'.*use to_onnx"):
        to_lightgbm(HistGBRegressor(max_iter=9).fit(emails, emails["email"].isna()))


@pytest.mark.parametrize("n_levels", [5, 100, 150])
def test_a_column_where_only_missing_values_matter_is_exported(n_levels):
    X = pd.DataFrame({"c": [f"c{k % n_levels}" if k % 7 else None for k in range(2000)]})
    X = X.astype("category")
    model = HistGBRegressor(max_iter=9).fit(X, X["c"].isna())
    assert_same(booster_of(model).predict(X), model.predict(X))


def test_any_name_is_safe():
    names = ["a b", "a_b", 'q"[,]:{}', "x=1\nTree=0", "", "år\\", "\x00"]
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 7)), columns=names)
    model = HistGBRegressor(max_iter=3).fit(X, X.sum(axis=1))
    booster = booster_of(model)
    spelt = ["a_b", "a_b_1", "q_______", "x=1_Tree=0", "_", "år_", "__6"]
    assert booster.dump_model()["feature_names"] == spelt
    assert_same(booster.predict(X), model.predict(X))


def test_the_objective_follows_the_fit_and_not_later_parameters():
    model, (X, _) = cases.fit("poisson").set_params(loss="huber"), cases.awkward_frame()
    assert_same(booster_of(model).predict(X), model.predict(X))


STEPS = np.arange(100) % 4


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (HistGBRegressor(), STEPS[:, None] * 1e-50, STEPS, "column 'x0' is split at"),
        (HistGBRegressor(), (STEPS[:, None] % 2 * 2 - 1) * 1e-50, STEPS, "'x0' is split at"),
        (HistGBRegressor(categorical_features=[0]), -STEPS[:, None], STEPS, "'x0': in an array"),
        (HistGBRegressor(), pd.DataFrame({"c": pd.cut(STEPS, 4)}), STEPS, "'c', which are interv"),
        (HistGBRegressor("quantile", quantile=[0.1, 0.9]), STEPS[:, None], STEPS, "quantiles"),
        (HistGBRegressor("poisson"), STEPS[:, None], cases.two_targets(STEPS), "log link"),
        (HistGBClassifier(), STEPS[:, None], STEPS * 0, "one class"),
    ],
)
def test_what_the_format_lacks_is_refused(model, X, y, message):
    with pytest.raises(ValueError, match=message):
        to_lightgbm(model.set_params(max_iter=2).fit(X, y))


SHOPS = pd.DataFrame({"size": pd.Categorical(10 + 10 * STEPS), "shop": np.arange(100) % 3})


@pytest.mark.parametrize("size", ["category", "int64"])
@pytest.mark.parametrize("shop", ["category", "int64", "float64"])
def test_lightgbm_takes_the_training_frame_as_it_is(size, shop, tmp_path):
    X = SHOPS.astype({"size": size, "shop": shop})
    model = HistGBRegressor(max_iter=5, min_samples_leaf=2, categorical_features=["size", "shop"])
    model.fit(X, STEPS % 2 + SHOPS["shop"] % 2).save(tmp_path / "model")
    text = to_lightgbm(load(tmp_path / "model"))
    for served in lightgbm.Booster(model_str=text), from_lightgbm(text):
        assert_same(served.predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (SHOPS, "'size' has the category type"),
        (SHOPS[["shop"]] - 1, "'shop': in an array or a plain column"),
    ],
)
def test_a_frame_that_lightgbm_would_misread_is_refused(X, message):
    with pytest.raises(ValueError, match=message):
        to_lightgbm(HistGBRegressor(max_iter=2, categorical_features=["shop"]).fit(X, STEPS))


def test_only_a_fitted_estimator_is_taken():
    with pytest.raises(NotFittedError):
        to_lightgbm(HistGBRegressor())
    with pytest.raises(TypeError, match="last step"):
        to_lightgbm(make_pipeline(HistGBRegressor()))


def test_a_threshold_of_zero_is_written_as_lightgbm_writes_it():
    """lleaves rejects a plain 0."""
    model = HistGBRegressor(max_iter=2).fit(STEPS[:, None] % 2 * 2 - 1, STEPS % 2)
    booster, X = booster_of(model), np.array([[-1], [-1e-30], [-0.0], [0], [1e-30], [1], [np.nan]])
    assert booster.dump_model()["tree_info"][0]["tree_structure"]["threshold"] == np.float32(1e-35)
    assert_same(booster.predict(X), model.predict(X))
