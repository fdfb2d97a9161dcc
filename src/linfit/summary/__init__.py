"""Reduce the rows to small summaries that can be merged, and find their dependent columns."""
