"""Reads the user's values, finds bin edges, and holds the binned dataset."""

from ..dispatch import prefer_fastest_kernels

prefer_fastest_kernels(__path__)
