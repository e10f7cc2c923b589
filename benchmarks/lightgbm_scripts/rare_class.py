"""The LightGBM original of a script in docs/examples.md. Given `payments` and `new_payments`."""

# ruff: noqa: F821
import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
import shap
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.model_selection import train_test_split

X, y = payments.drop(columns="fraud").astype("float32"), payments["fraud"]
X_train, X_val, y_train, y_val = train_test_split(X, y, stratify=y, random_state=0)

model = lightgbm.LGBMClassifier(
    n_estimators=1000,
    learning_rate=0.05,
    reg_lambda=10,
    scale_pos_weight=5,
    metric="average_precision",
    early_stopping_round=50,
    verbose=-1,
)
model.fit(X_train, y_train, eval_X=X_val, eval_y=y_val)

suspects = X_val.iloc[np.argsort(-model.predict_proba(X_val)[:, 1])[:1000]]
explanation = shap.TreeExplainer(model)(suspects)
reasons = X.columns[explanation.values.argmax(axis=1)]

inputs = [("X", FloatTensorType([None, X.shape[1]]))]
graph = onnxmltools.convert_lightgbm(model, initial_types=inputs, zipmap=False)
session = onnxruntime.InferenceSession(graph.SerializeToString())
rows = new_payments[X.columns].to_numpy("float32")
prediction = session.run(["probabilities"], {"X": rows})[0][:, 1]
