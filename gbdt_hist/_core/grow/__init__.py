"""Grows one tree from histograms, and gives its leaves their values."""

from ..dispatch import prefer_fastest_kernels

prefer_fastest_kernels(__path__)
