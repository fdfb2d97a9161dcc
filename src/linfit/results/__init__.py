"""Typed results, their JSON, the model file, and the scoring of new rows."""
