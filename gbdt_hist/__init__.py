"""Gradient-boosted trees for scikit-learn."""

from ._estimators.classifier import HistGBClassifier
from ._estimators.loading import load
from ._estimators.ranker import HistGBRanker
from ._estimators.regressor import HistGBRegressor
from ._version import __version__

__all__ = ["HistGBClassifier", "HistGBRanker", "HistGBRegressor", "__version__", "load"]
