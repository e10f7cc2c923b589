# ruff: noqa: E402
from tests.releases import require_skl2onnx

require_skl2onnx()

import numpy as np
import onnx
import pandas as pd
import pytest
import skl2onnx
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from skl2onnx.common.data_types import (
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    StringTensorType,
)
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from gbdt_hist import HistGBClassifier, HistGBRegressor
from gbdt_hist.export import from_lightgbm, to_onnx
from tests.export import cases
from tests.export.runtime import beside_thresholds, run

OLD_OPSETS = {"": 12, "ai.onnx.ml": 2}
rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": np.where(rng.random(400) < 0.1, np.nan, rng.integers(18, 80, 400)).astype("f4"),
        "city": rng.choice(["Oslo", "Rome", "Lima"], 400).astype(object),
        "shop": rng.choice([*"abcdefgh"], 400).astype(object),
        "floor": rng.integers(4, size=400),
    }
)
Y = X.age.fillna(60) / 30 + (X.city == "Rome") + X.shop.isin([*"adh"]) + (X.floor == 2)
LABELS = np.array(["low", "mid", "high"])[cases.grades(Y, 3)]


def pipeline(kind, imputer=SimpleImputer):
    columns = make_column_transformer(
        (OrdinalEncoder(), ["shop"]),
        (make_pipeline(imputer(), StandardScaler()), ["age"]),
        (OneHotEncoder(), ["city"]),
        (OneHotEncoder(), ["floor"]),
    )
    return make_pipeline(columns, kind(max_iter=8, categorical_features=[0]))


def checked(proto):
    onnx.checker.check_model(proto)
    return proto


@pytest.mark.parametrize("zipmap", [None, False, "by-step"])
def test_a_classifiers_pipeline_converts_with_no_registration(zipmap):
    class New(HistGBClassifier):
        """skl2onnx has not met it yet."""

    model = pipeline(New).fit(X, LABELS)
    options = {None: None, False: {"zipmap": False}, "by-step": {id(model[-1]): {"zipmap": False}}}
    for _ in "first", "again":
        labels, found = run(checked(skl2onnx.to_onnx(model, X, options=options[zipmap])), X)
        assert isinstance(found, list) == (zipmap is None)
        found = pd.DataFrame(found)[model.classes_] if zipmap is None else found
        assert_allclose(found, model.predict_proba(X), atol=1e-6)
        assert_array_equal(labels, model.predict(X))


@pytest.mark.parametrize("opsets", [None, 15, OLD_OPSETS])
def test_a_regressors_pipeline(opsets):
    class New(HistGBRegressor):
        pass

    model = pipeline(New).fit(X, Y)
    (found,) = run(checked(skl2onnx.to_onnx(model, X, target_opset=opsets)), X)
    assert_allclose(found, model.predict(X)[:, None], rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_our_own_call_finds_the_types_of_a_pipelines_inputs(dtype):
    grid = {"histgbclassifier__max_iter": [3]}
    # ONNX Runtime imputes only float32.
    model = pipeline(HistGBClassifier, SimpleImputer if dtype == np.float32 else StandardScaler)
    search = GridSearchCV(model, grid, cv=2).fit(X, LABELS)
    proto = checked(to_onnx(search, dtype))
    assert [each.name for each in proto.graph.output] == ["probabilities", "label"]
    found, labels = run(proto, X)
    assert_allclose(found, search.predict_proba(X), atol=1e-6)
    assert_array_equal(labels, search.predict(X))

    numbers = X[["age", "floor"]].to_numpy(dtype)
    model = make_pipeline(StandardScaler(), HistGBRegressor(max_iter=3)).fit(numbers, Y)
    (found,) = run(checked(to_onnx(model, dtype)), numbers)
    assert found.dtype == dtype
    assert_allclose(found[:, 0], model.predict(numbers), rtol=1e-6)


@pytest.mark.parametrize("task", cases.TASKS)
def test_every_task_on_its_own_columns(task):
    model, (X, _) = cases.fit(task, max_iter=5), cases.awkward_frame(1, unseen=True)
    # The inputs are matched by name, so their order is free.
    types = [(c, (StringTensorType if c == "town" else DoubleTensorType)([None, 1])) for c in X]
    options = {"zipmap": False} if hasattr(model, "classes_") else None
    proto = skl2onnx.convert_sklearn(model, initial_types=types[::-1], options=options)
    *labels, found = run(checked(proto), X)
    expected = cases.predictions(model, X)
    assert_allclose(found, expected.reshape(len(X), -1), rtol=1e-6, atol=1e-6)
    for each in labels:
        assert_array_equal(each, model.predict(X))


@pytest.mark.parametrize("opsets", [None, OLD_OPSETS])
@pytest.mark.parametrize("is_linear", [True, False])
def test_linear_and_vector_leaves(is_linear, opsets):
    numbers = X[["age", "floor"]].to_numpy("f4")
    model = HistGBRegressor(max_iter=4, multi_strategy="shared_tree")
    model.fit(numbers, cases.two_targets(Y))
    if is_linear:
        theirs = LGBMRegressor(n_estimators=4, linear_tree=True, verbose=-1, n_jobs=1)
        model = from_lightgbm(theirs.fit(numbers, Y).booster_.model_to_string())
    (found,) = run(checked(skl2onnx.to_onnx(model, numbers, target_opset=opsets)), numbers)
    assert_allclose(found.squeeze(), model.predict(numbers), rtol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "opsets"), [(np.float32, None), (np.float32, OLD_OPSETS), (np.float64, None)]
)
def test_values_beside_each_threshold_take_the_same_branches(dtype, opsets):
    model, values = beside_thresholds(dtype)
    (found,) = run(skl2onnx.to_onnx(model, values, target_opset=opsets), values)
    assert_allclose(found[:, 0], model.predict(values), rtol=1e-6)


@pytest.mark.parametrize(
    ("kind", "opsets", "message"),
    [
        (FloatTensorType([None, 3]), None, "expecting 1 features"),
        (StringTensorType([None, 1]), None, "is text"),
        (Int64TensorType([None, 1]), OLD_OPSETS, "need version 3"),
        (FloatTensorType([None, 1]), 9, "at least 11"),
    ],
)
def test_inputs_that_cannot_be_right_are_refused(kind, opsets, message):
    model = HistGBRegressor(max_iter=1).fit(X[["floor"]], Y)
    with pytest.raises(ValueError, match=message):
        skl2onnx.convert_sklearn(model, initial_types=[("X", kind)], target_opset=opsets)
