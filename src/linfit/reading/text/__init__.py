"""Delimited text: its dialect, its records and their parsing."""
