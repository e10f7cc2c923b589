"""The LightGBM original of a script in docs/examples.md. It is given `visits` and `new_visits`."""

# ruff: noqa: F821
import lightgbm
import numpy as np
import optuna
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold

X, y = visits.drop(columns=["customer", "bought"]), visits["bought"]
folds = list(GroupKFold(4).split(X, y, visits["customer"]))


def cross_validate(trial):
    params = {
        "num_leaves": trial.suggest_int("leaves", 8, 64, log=True),
        "min_child_samples": trial.suggest_int("rows", 10, 200, log=True),
        "reg_lambda": trial.suggest_float("l2", 0.1, 30, log=True),
        "colsample_bytree": trial.suggest_float("columns", 0.4, 1.0),
        "subsample": trial.suggest_float("subsample", 0.6, 1.0),
    }
    models, scores = [], []
    for fold, (train, valid) in enumerate(folds):
        model = lightgbm.LGBMClassifier(
            n_estimators=1000,
            metric="auc",
            early_stopping_round=30,
            subsample_freq=1,
            verbose=-1,
            **params,
        )
        model.fit(X.iloc[train], y.iloc[train], eval_X=X.iloc[valid], eval_y=y.iloc[valid])
        models.append(model)
        scores.append(roc_auc_score(y.iloc[valid], model.predict_proba(X.iloc[valid])[:, 1]))
        trial.report(np.mean(scores), fold)
        if trial.should_prune():
            raise optuna.TrialPruned
    return models, np.mean(scores)


study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(lambda trial: cross_validate(trial)[1], n_trials=8)
models, _ = cross_validate(optuna.trial.FixedTrial(study.best_params))
prediction = np.mean([model.predict_proba(new_visits[X.columns])[:, 1] for model in models], axis=0)
