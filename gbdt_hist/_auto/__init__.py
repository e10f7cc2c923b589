"""The Auto estimators, which choose and blend boosted models."""
