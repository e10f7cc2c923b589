"""The callbacks of scikit-learn 1.9 and later."""

import numpy as np
import optuna
import pytest
import sklearn
from numpy.testing import assert_array_equal

from gbdt_hist import HistGBRegressor
from tests.problems import signal

callback = pytest.importorskip("sklearn.callback")
X, Y = signal(1000)


class Pruner(callback.FitCallback):
    """Records each round's predictions, and stops the fit after the third."""

    def setup(self, estimator, context):
        self.predictions, self.is_done = [], False

    def teardown(self, estimator, context):
        self.is_done = True

    def on_fit_task_end(self, estimator, context, *, X=None, fitted_estimator=None):
        if context.task_name == "round":
            self.predictions.append(fitted_estimator.predict(X))
        return len(self.predictions) == 3


def test_callback_sees_each_round_and_can_stop_the_fit():
    pruner = Pruner()
    model = HistGBRegressor().set_callbacks(pruner).fit(X, Y)
    assert pruner.is_done
    assert model.n_iter_ == 3
    assert_array_equal(pruner.predictions, list(model.staged_predict(X)))


@pytest.mark.parametrize("is_routed", [False, True])
def test_a_callback_is_no_obstacle_to_further_arguments(is_routed):
    with sklearn.config_context(enable_metadata_routing=is_routed):
        model = HistGBRegressor().set_callbacks(Pruner())
        model.fit(X, Y, np.abs(Y), offset=X[:, 0], X_val=X, y_val=Y, offset_val=X[:, 0])
    assert model.n_iter_ == 3


class Reporter(callback.FitCallback):
    def __init__(self, trial):
        self.trial = trial

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        if context.task_name == "round":
            scores = fitted_estimator.history_["validation"]["r2"]
            self.trial.report(scores[-1], step=len(scores) - 1)
            if self.trial.should_prune():
                raise optuna.TrialPruned


@pytest.mark.parametrize("cv", [None, 3])
def test_optuna_prunes_a_poor_trial(cv):
    models = []

    def objective(trial):
        rate = trial.suggest_float("rate", 0.001, 1)
        model = HistGBRegressor(learning_rate=rate, max_iter=6, scoring="r2", cv=cv)
        models.append(model.set_callbacks(Reporter(trial)))
        return model.fit(X, Y, **({} if cv else {"X_val": X, "y_val": Y})).validation_score_.max()

    pruner = optuna.pruners.MedianPruner(n_startup_trials=1, n_warmup_steps=2)
    study = optuna.create_study(direction="maximize", pruner=pruner)
    for rate in 0.3, 0.001:
        study.enqueue_trial({"rate": rate})
    study.optimize(objective, n_trials=2)
    good, poor = study.trials
    assert list(good.intermediate_values.values()) == models[0].validation_score_[1:].tolist()
    assert (poor.state, poor.last_step) == (optuna.trial.TrialState.PRUNED, 2)
    assert not hasattr(models[1], "history_")
