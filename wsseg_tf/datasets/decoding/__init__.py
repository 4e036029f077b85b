"""The decoders behind `datasets.images`, and the mapping of any sample type to 8 bits."""
