"""Stored results: the run directory, the mask store and the feature store."""
