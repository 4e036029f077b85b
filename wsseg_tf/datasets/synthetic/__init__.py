"""Generated scenes with ground-truth masks, for the demo."""
