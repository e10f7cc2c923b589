"""Gradient-boosted trees for scikit-learn."""
