"""From bytes to structures and back: graphs, checkpoints, Keras files and our own files."""
