"""Which rows are in which leaf."""
