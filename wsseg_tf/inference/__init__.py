"""From an image to a mask: the predictor, and one module per runtime."""
