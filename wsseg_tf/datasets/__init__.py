"""Image records, class lists, validation, and image and mask codecs."""
