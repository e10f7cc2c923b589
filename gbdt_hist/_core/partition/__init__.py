"""Which rows are in which leaf."""

from ..dispatch import prefer_fastest_kernels

prefer_fastest_kernels(__path__)
