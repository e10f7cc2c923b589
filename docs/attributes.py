"""The estimators' fitted attributes, which `python -m docs.parameters` writes into docstrings."""

import inspect
from typing import Any

from gbdt_hist import HistGBRanker

_BY_FEATURE = "ndarray of shape (n_features,)"
_BY_ROUND = "ndarray of shape (n_scored_rounds + 1,)"
#: Each one's type, and its description unless it is a property with a docstring.
ATTRIBUTES = {
    "classes_": (
        "ndarray of shape (n_classes,)",
        "The sorted classes, in the order of the columns of `predict_proba`. With several labels, "
        "the indices of the columns of y.",
    ),
    "members_": (
        "list of dict",
        'The "name", "weight", "learning_rate" and "n_iter" of each model in the blend.',
    ),
    "n_features_in_": ("int", None),
    "feature_names_in_": (_BY_FEATURE, None),
    "is_categorical_": (f"{_BY_FEATURE} or None", None),
    "feature_importances_": (_BY_FEATURE, None),
    "expected_value_": ("float or ndarray of shape (n_outputs,)", None),
    "best_iteration_": ("int", None),
    "n_iter_": ("int", None),
    "n_trees_per_iteration_": ("int", None),
    "learning_rate_": ("float", "The learning rate that the fit used, with 'auto' resolved."),
    "do_early_stopping_": (
        "bool",
        "Whether the fit used early stopping. The search of max_iter='auto' does not count.",
    ),
    "history_": ("dict of dicts of ndarrays", None),
    "train_score_": (
        _BY_ROUND,
        "The first `scoring` of the training rows, before any round and after each. Higher is "
        "better. It is empty if they were not scored.",
    ),
    "validation_score_": (_BY_ROUND, "As `train_score_`, for the validation rows."),
    "n_bundles_": (
        "int",
        "The number of columns that training stored, after sparse features were bundled. Derived "
        "features count too.",
    ),
}


_OF_BLENDS = {
    "n_iter_": ("int", "The number of rounds in the blend. It equals `best_iteration_`."),
    "history_": ("dict", "Always empty, since a blend records no scores by round."),
}


def fitted_attributes(kind: Any) -> list[tuple[str, str]]:
    """The first line and the description of each attribute that a small fit gives this class."""
    X, y = [{"x": 0}, {"x": 1}] * 30, [0, 1] * 30
    model = kind().fit(X, y, **({"qid": [0] * 60} if kind is HistGBRanker else {}))
    names = {name for name in dir(model) if name.endswith("_") and not name.startswith("_")}
    if unknown := names - ATTRIBUTES.keys():
        raise LookupError(f"Describe {sorted(unknown)} in docs/attributes.py.")
    described = ATTRIBUTES | (_OF_BLENDS if "members_" in names else {})
    return [
        (f"{name} : {shape}", description or _prose(getattr(kind, name)))
        for name, (shape, description) in described.items()
        if name in names
    ]


def _prose(attribute: property) -> str:
    return " ".join(inspect.getdoc(attribute).partition("\nExamples\n")[0].split())
