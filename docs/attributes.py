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
        "their numbers from 0.",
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
    "learning_rate_": ("float", "The learning rate that was used, also where it is 'auto'."),
    "do_early_stopping_": ("bool", "Whether the fit used early stopping."),
    "history_": ("dict of dicts of ndarrays", None),
    "train_score_": (
        _BY_ROUND,
        "The first score of the training rows in `history_`, or empty if they were not scored.",
    ),
    "validation_score_": (_BY_ROUND, "The same for the validation rows."),
    "n_bundles_": ("int", "The columns that were stored, after sparse features were bundled."),
}


def fitted_attributes(kind: Any) -> list[tuple[str, str]]:
    """The first line and the description of each attribute that a small fit gives this class."""
    X, y = [{"x": 0}, {"x": 1}] * 30, [0, 1] * 30
    model = kind().fit(X, y, **({"qid": [0] * 60} if kind is HistGBRanker else {}))
    names = {name for name in dir(model) if name.endswith("_") and not name.startswith("_")}
    if "members_" in names:
        names.remove("history_")  # A blend records no scores by round.
    if unknown := names - ATTRIBUTES.keys():
        raise LookupError(f"Describe {sorted(unknown)} in docs/attributes.py.")
    return [
        (f"{name} : {shape}", description or _prose(getattr(kind, name)))
        for name, (shape, description) in ATTRIBUTES.items()
        if name in names
    ]


def _prose(attribute: property) -> str:
    return " ".join(inspect.getdoc(attribute).partition("\nExamples\n")[0].split())
