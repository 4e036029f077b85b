"""SAM 2.1 (Ravi et al.) for single images, as frozen Keras layers."""
