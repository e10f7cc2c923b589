"""Predicts and explains with a fitted forest."""

from ..dispatch import prefer_fastest_kernels

prefer_fastest_kernels(__path__)
