"""Losses, their gradients, row sampling and the quantization of gradients."""

from ..dispatch import prefer_fastest_kernels

prefer_fastest_kernels(__path__)
