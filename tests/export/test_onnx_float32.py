import numpy as np
import onnx
import pandas as pd
import pytest

from gbdt_hist import HistGBRegressor
from gbdt_hist.export import to_onnx
from tests.export import cases
from tests.export.runtime import beside_thresholds, run

STEPS = np.arange(200) % 4


@pytest.mark.parametrize("task", ["regression", "poisson", "binary", "multiclass", "labels"])
def test_the_outputs_are_those_of_predict_rounded_to_float32(task):
    model, (X, _) = cases.fit(task), cases.awkward_frame(1, unseen=True)
    X = X.assign(x=X.x.astype("f4"), edge=X.edge.where(X.edge.abs() != 1e308))
    proto = to_onnx(model, dtype=np.float32)
    onnx.checker.check_model(proto, full_check=True)
    found, *labels = run(proto, X)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, cases.predictions(model, X), rtol=1e-7)
    for each in labels:
        np.testing.assert_array_equal(each, model.predict(X))


def test_values_beside_each_threshold_take_the_same_branches():
    model, X = beside_thresholds(np.float32)
    np.testing.assert_allclose(run(to_onnx(model, "float32"), X)[0], model.predict(X), rtol=1e-7)


def test_levels_that_float32_merges_are_refused():
    model = HistGBRegressor(max_iter=3)
    model.fit(pd.DataFrame({"id": pd.Categorical(STEPS + 2**30)}), STEPS)
    with pytest.raises(ValueError, match="float32 cannot tell the levels of column 'id'"):
        to_onnx(model, np.float32)


@pytest.mark.parametrize("dtype", [np.float16, int, "fast"])
def test_other_types_are_refused(dtype):
    with pytest.raises(ValueError, match="dtype must be"):
        to_onnx(HistGBRegressor(), dtype)
