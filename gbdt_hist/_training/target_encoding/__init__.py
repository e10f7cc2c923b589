"""Ordered target statistics for columns of many levels."""
