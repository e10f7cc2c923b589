"""What all kernels share: threads, exact sums, the tree's layout and the gain of a split."""
