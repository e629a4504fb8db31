"""Everything that touches TensorFlow, which is imported only when a call needs it."""
