"""The default architecture: MLP heads on the patch tokens of a frozen vision transformer."""
