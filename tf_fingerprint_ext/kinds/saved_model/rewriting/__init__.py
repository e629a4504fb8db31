"""Removes from a model's files what differs between two runs of one script."""
