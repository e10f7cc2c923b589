import os

import numpy as np
import onnx
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gbdt_hist import HistGBClassifier, HistGBRegressor
from gbdt_hist.export import to_onnx
from tests.export import cases
from tests.export.cases import assert_same

STEPS = np.arange(200) % 4


def run(model, X):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    proto = to_onnx(model)
    onnx.checker.check_model(proto, full_check=True)
    session = onnxruntime.InferenceSession(
        proto.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    inputs = session.get_inputs()
    if all(each.type == "tensor(double)" for each in inputs):
        return session.run(None, {"X": pd.DataFrame(X).astype(float).to_numpy()})
    feed = {
        each.name: X[[each.name]].to_numpy(float)
        if each.type == "tensor(double)"
        else X[[each.name]].astype(object).fillna("").to_numpy()
        for each in inputs
    }
    return session.run(None, feed)


def assert_runs_alike(model, X):
    outputs = run(model, X)
    assert_same(outputs[0], cases.predictions(model, X))
    if hasattr(model, "classes_"):
        assert_array_equal(outputs[1], model.predict(X))


@pytest.mark.parametrize("task", cases.TASKS)
def test_onnx_runtime_predicts_alike(task):
    model, (X, _) = cases.fit(task), cases.awkward_frame(1, unseen=True)
    assert_runs_alike(model, X)
    assert_runs_alike(model, X[:1])


@pytest.mark.parametrize(
    "columns", [["x", "edge", "flag"], ["shop", "x", "code"], ["shop", "code"]]
)
def test_a_model_without_text_takes_one_matrix(columns):
    (X, y), (new, _) = cases.awkward_frame(), cases.awkward_frame(1, unseen=True)
    assert_runs_alike(HistGBRegressor(max_iter=20).fit(X[columns], y), new[columns])


@pytest.mark.parametrize("quantile", [[0.5], [0.45, 0.5, 0.55]])
def test_quantiles_do_not_cross(quantile):
    assert_runs_alike(cases.fit("quantile", quantile=quantile), cases.awkward_frame(1)[0])


@pytest.mark.parametrize("y", [STEPS * 0, STEPS > 1, STEPS * 1.0, STEPS.astype(str).astype(object)])
def test_labels_of_any_type(y):
    assert_runs_alike(HistGBClassifier(max_iter=3).fit(STEPS[:, None], y), STEPS[:, None])


def test_values_keep_their_precision():
    X = np.column_stack([STEPS * 1e-50, 1.7e9 + np.arange(200), -(STEPS // 2 / 10)])
    model = HistGBRegressor(max_iter=9, categorical_features=[2])
    assert_runs_alike(model.fit(X, STEPS * 9 + np.arange(200) / 9), X)


def test_levels_match_after_a_trip_through_float32():
    X = STEPS[:, None] / 10
    model = HistGBRegressor(max_iter=3, categorical_features=[0]).fit(X, STEPS)
    assert_runs_alike(model, X.astype(np.float32))


def test_columns_may_have_the_names_of_the_graphs_own_values():
    X = pd.DataFrame({"prediction": STEPS.astype(str), "Concat5": STEPS, 'å "b"\n': np.nan})
    assert_runs_alike(HistGBRegressor(max_iter=3).fit(X, STEPS), X)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({"id": pd.Categorical(STEPS + 2**60)}, "'id', which are too long"),
        ({"band": pd.cut(STEPS, 4)}, "'band', which are intervals"),
        ({"": STEPS.astype(str)}, "empty name"),
    ],
)
def test_what_the_format_lacks_is_refused(X, message):
    with pytest.raises(ValueError, match=message):
        to_onnx(HistGBRegressor(max_iter=1).fit(pd.DataFrame(X), STEPS))


@pytest.mark.parametrize("values", [[0, 9, 10, 11], [0, 1, 2, 11]])
def test_a_root_with_a_leaf_and_a_split_gives_them_different_ids(values):
    """ONNX Runtime 1.21 to 1.23 needs that. `make test-lowest` runs this on one of them."""
    X = STEPS[:, None]
    model = HistGBRegressor(max_iter=3, learning_rate=0.1).fit(X, np.take(values, STEPS))
    (node,) = (each for each in to_onnx(model).graph.node if each.op_type == "TreeEnsemble")
    lists = {each.name: each.ints for each in node.attribute}
    for root in lists["tree_roots"]:
        assert lists["nodes_trueleafs"][root] != lists["nodes_falseleafs"][root]
        assert lists["nodes_truenodeids"][root] != lists["nodes_falsenodeids"][root]
    assert_runs_alike(model, X)


def test_an_undeclared_level_of_an_ordered_column_is_not_missing():
    X = pd.DataFrame({"size": pd.Categorical.from_codes(STEPS - 1, list("SML"), ordered=True)})
    model = HistGBRegressor(max_iter=5).fit(X, STEPS)
    assert_runs_alike(model, pd.DataFrame({"size": ["S", "XL", None]}))
