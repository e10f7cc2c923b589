"""Reads the user's values, finds bin edges, and holds the binned dataset."""
