"""Training, prediction, evaluation, explanation and conversion, composed of stages."""
