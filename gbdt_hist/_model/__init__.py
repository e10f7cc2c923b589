"""The fitted forest, and what reads it."""
