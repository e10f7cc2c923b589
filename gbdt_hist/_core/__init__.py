"""Kernels in Cython. They know nothing of scikit-learn or data frames."""

from .dispatch import prefer_fastest_kernels

prefer_fastest_kernels(__path__)
