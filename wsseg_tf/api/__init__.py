"""The public functions and `Segmenter`. They validate their input before TensorFlow is imported."""
