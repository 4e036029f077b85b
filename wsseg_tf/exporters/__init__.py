"""Conversion of a trained model to a SavedModel for TF Serving."""
