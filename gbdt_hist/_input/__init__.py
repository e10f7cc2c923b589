"""Converts the user's input to a table of plain numbers."""
