"""What is known of a model once it has been read, whatever its kind."""
