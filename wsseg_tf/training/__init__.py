"""The one training loop, with its input pipeline, augmentation, losses and optimizers."""
