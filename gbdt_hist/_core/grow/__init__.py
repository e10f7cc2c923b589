"""Grows one tree from histograms, and gives its leaves their values."""
