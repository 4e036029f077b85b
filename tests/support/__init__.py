"""Helpers that tests share. Tests import nothing else from `tests`."""
