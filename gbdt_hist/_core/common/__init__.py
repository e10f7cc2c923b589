"""What all kernels share: threads, exact sums, the tree's layout and the gain of a split."""

from ..dispatch import prefer_fastest_kernels

prefer_fastest_kernels(__path__)
