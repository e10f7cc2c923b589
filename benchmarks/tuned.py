"""LightGBM as a careful user tunes it: random settings, each stopped early, the best refitted."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split

from benchmarks.dataset import Dataset
from benchmarks.libraries import build_lightgbm

N_SETTINGS = 25
MAX_ROUNDS = 2000
PATIENCE = 30
VALIDATION_SHARE = 0.2
# The refit has a quarter more rows, and so overfits a little later.
REFIT_FACTOR = 1.1


def draw_setting(generator: np.random.Generator) -> dict[str, Any]:
    def log_uniform(low: float, high: float) -> float:
        return math.exp(generator.uniform(math.log(low), math.log(high)))

    return {
        "learning_rate": log_uniform(0.02, 0.15),
        "num_leaves": round(log_uniform(4, 128)),
        "min_child_samples": round(log_uniform(5, 100)),
        "colsample_bytree": generator.uniform(0.4, 1),
        "subsample": generator.uniform(0.6, 1),
        "subsample_freq": 1,
        "reg_lambda": log_uniform(0.01, 30),
        "cat_smooth": log_uniform(5, 100),
    }


@dataclass
class TunedLightGBM:
    data: Dataset
    n_jobs: int
    random_state: int

    def fit(self, X: Any, y: np.ndarray) -> None:
        from lightgbm import early_stopping

        strata = None if self.data.kind == "regression" else y
        X_fit, X_val, y_fit, y_val = train_test_split(
            X, y, test_size=VALIDATION_SHARE, random_state=self.random_state, stratify=strata
        )
        generator, trials = np.random.default_rng(self.random_state), []
        for _ in range(N_SETTINGS):
            setting = draw_setting(generator)
            trial = self._build(setting, MAX_ROUNDS)
            stop = early_stopping(PATIENCE, verbose=False)
            trial.fit(X_fit, y_fit, eval_X=X_val, eval_y=y_val, callbacks=[stop])
            (loss,) = trial.best_score_["valid_0"].values()
            trials.append((loss, trial.best_iteration_, setting))
        _, n_rounds, setting = min(trials, key=lambda trial: trial[0])
        self.model = self._build(setting, math.ceil(REFIT_FACTOR * n_rounds)).fit(X, y)

    def predict(self, X: Any) -> np.ndarray:
        return self.model.predict(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.model.predict_proba(X)

    def _build(self, setting: dict[str, Any], n_rounds: int) -> Any:
        shared = {"n_jobs": self.n_jobs, "random_state": self.random_state}
        return build_lightgbm(self.data, n_estimators=n_rounds, **shared, **setting)
