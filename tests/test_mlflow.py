"""Against MLflow itself, with a store in a temporary folder."""

import os

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from gbdt_hist import AutoHistGBClassifier, HistGBClassifier, HistGBRegressor

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import mlflow
import mlflow.sklearn

from gbdt_hist.mlflow import TRUSTED_TYPES, autolog

REQUIREMENTS = ["numpy"]
rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "price": np.where(rng.random(200) < 0.1, np.nan, rng.normal(size=200)),
        "city": rng.choice(["Oslo", "Rome", None], 200),
        "size": pd.Categorical(rng.choice(["s", "m"], 200)),
    }
)
PLAIN = X.astype({"size": object})
Y = np.where(X.price.fillna(1) + (X.city == "Oslo") + (X["size"] == "m") > 1, "yes", "no")


@pytest.fixture(scope="module", autouse=True)
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    mlflow.set_tracking_uri(f"sqlite:///{(folder / 'runs.db').as_posix()}")
    experiment = mlflow.create_experiment("tests", (folder / "artifacts").as_uri())
    mlflow.set_experiment(experiment_id=experiment)
    yield
    autolog(disable=True)
    mlflow.set_tracking_uri(None)


def logged_model(run):
    return f"models:/{mlflow.get_run(run.info.run_id).outputs.model_outputs[0].model_id}"


def test_the_default_serialisation_with_a_signature():
    model = HistGBClassifier(max_iter=5, scoring=["loss", "roc_auc"])
    model.fit(X, Y, eval_sets={"march": (X, Y)})
    with mlflow.start_run():
        info = mlflow.sklearn.log_model(
            model,
            name="model",
            signature=mlflow.models.infer_signature(PLAIN, model.predict_proba(X)),
            pyfunc_predict_fn="predict_proba",
            skops_trusted_types=TRUSTED_TYPES,
            pip_requirements=REQUIREMENTS,
        )
    loaded = mlflow.sklearn.load_model(info.model_uri)
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_equal(loaded.history_, model.history_)
    served = mlflow.pyfunc.load_model(info.model_uri)
    assert_array_equal(served.predict(PLAIN[PLAIN.columns[::-1]]), model.predict_proba(X))


def test_autolog_records_parameters_history_and_the_model():
    autolog(pip_requirements=REQUIREMENTS)
    model = HistGBClassifier(max_iter=4).fit(X, Y, X_val=X, y_val=Y)
    autolog(disable=True)
    run = mlflow.last_active_run()
    assert (run.data.params["max_iter"], run.data.metrics["best_iteration"]) == ("4", 4)
    scores = mlflow.MlflowClient().get_metric_history(run.info.run_id, "validation-loss")
    by_step = [each.value for each in sorted(scores, key=lambda each: each.step)]
    assert_array_equal(by_step, model.history_["validation"]["loss"])
    served = mlflow.pyfunc.load_model(logged_model(run))
    assert served.metadata.get_input_schema().input_names() == list(X)
    assert_array_equal(served.predict(PLAIN), model.predict(X))
    HistGBClassifier(max_iter=1).fit(X, Y)
    assert mlflow.last_active_run().info.run_id == run.info.run_id


def test_autolog_records_a_blend():
    autolog(pip_requirements=REQUIREMENTS)
    model = AutoHistGBClassifier(n_jobs=1).fit(X, Y)
    autolog(disable=True)
    run = mlflow.last_active_run()
    assert run.data.params["effort"] == "fast"
    assert_array_equal(mlflow.pyfunc.load_model(logged_model(run)).predict(PLAIN), model.predict(X))


def test_autolog_keeps_a_loss_that_is_a_function():
    autolog(pip_requirements=REQUIREMENTS)
    model = HistGBRegressor(max_iter=2, loss=lambda y, raw: (raw - y, np.ones_like(y)))
    with mlflow.start_run() as run:
        model.fit(X=X, y=Y == "yes")
    autolog(disable=True)
    assert_array_equal(mlflow.sklearn.load_model(logged_model(run)).predict(X), model.predict(X))


def test_mlflows_own_autolog_records_a_pipeline():
    mlflow.sklearn.autolog(log_models=False, log_datasets=False, log_post_training_metrics=False)
    try:
        model = make_pipeline(FunctionTransformer(), HistGBRegressor(max_iter=3))
        model.fit(X, Y == "yes")
    finally:
        mlflow.sklearn.autolog(disable=True)
    run = mlflow.last_active_run()
    assert run.data.params["histgbregressor__max_iter"] == "3"
    assert run.data.metrics["training_score"] == model.score(X, Y == "yes")
