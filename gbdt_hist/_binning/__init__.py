"""From a table of numbers to the bins that trees are grown on."""
