"""Compares wsseg with a baseline, through each interface. See `python -m tools.benchmark -h`."""
