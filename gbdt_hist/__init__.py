"""Gradient-boosted trees for scikit-learn."""

from ._estimators.classifier import HistGBClassifier
from ._estimators.regressor import HistGBRegressor

__all__ = ["HistGBClassifier", "HistGBRegressor"]
