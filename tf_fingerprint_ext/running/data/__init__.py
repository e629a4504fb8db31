"""Reads the user's data a chunk at a time, and fits it to a model's inputs."""
