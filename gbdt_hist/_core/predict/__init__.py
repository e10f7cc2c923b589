"""Predicts and explains with a fitted forest."""
