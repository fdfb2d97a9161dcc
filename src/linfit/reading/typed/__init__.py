"""Formats whose columns already have types."""
