"""Translates the settings of LightGBM, XGBoost and CatBoost. It needs none of them installed."""

from ._convert import convert, convert_params

__all__ = ["convert", "convert_params"]
