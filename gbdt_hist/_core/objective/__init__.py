"""Losses, their gradients, row sampling and the quantization of gradients."""
