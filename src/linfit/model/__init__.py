"""Saved models: their file, `predict` and `table`."""
