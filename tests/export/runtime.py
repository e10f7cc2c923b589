"""Runs ONNX models."""

import os

import numpy as np
import pandas as pd

from gbdt_hist import HistGBRegressor

TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(int64)": np.int64}


def run(proto, X):
    """Feed the model a frame or an array, in the form that its inputs ask for."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        proto.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    feed = {}
    for each in session.get_inputs():
        columns = pd.DataFrame(X if each.name == "X" else X[each.name])
        if each.type in TYPES:
            feed[each.name] = columns.astype(float).to_numpy().astype(TYPES[each.type])
        else:
            feed[each.name] = columns.astype(object).fillna("").to_numpy()
    return session.run(None, feed)


def beside_thresholds(dtype):
    """A model of one column, and the values of this type on both sides of each threshold."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 1))
    model = HistGBRegressor(max_iter=5, min_samples_leaf=2).fit(X, rng.uniform(5, 9, 500))
    nearest = model._model.forest.splits["threshold"].astype(dtype)
    sides = [np.nextafter(nearest, dtype(towards)) for towards in (-np.inf, np.inf)]
    return model, np.concatenate([nearest, *sides, [np.nan]], dtype=dtype)[:, None]
