"""Kernels in Cython. They know nothing of scikit-learn or data frames."""
