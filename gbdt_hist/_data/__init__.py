"""From what the user passes to the bins that trees are grown on."""
