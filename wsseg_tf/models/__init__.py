"""Pretrained backbones (trunks) behind one protocol and a registry, and their checkpoints."""
