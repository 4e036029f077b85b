"""Errors, progress, atomic files, locks, fingerprints and record codecs."""
