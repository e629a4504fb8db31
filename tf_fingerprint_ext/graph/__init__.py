"""The groups of ops, and the walks over a TensorFlow graph."""
