"""Augmented feedback (Qi et al.). `rounds` is the algorithm; an architecture gives its networks."""
