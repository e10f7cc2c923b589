"""Gradient-boosted trees for scikit-learn."""

from ._auto.estimators import AutoHistGBClassifier, AutoHistGBRegressor
from ._estimators.classifier import HistGBClassifier
from ._estimators.ranker import HistGBRanker
from ._estimators.regressor import HistGBRegressor
from ._loading import load
from ._version import __version__

__all__ = [
    "AutoHistGBClassifier",
    "AutoHistGBRegressor",
    "HistGBClassifier",
    "HistGBRanker",
    "HistGBRegressor",
    "__version__",
    "load",
]
