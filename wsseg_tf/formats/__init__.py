"""Dataset and annotation formats: one module per format, reader beside writer."""
