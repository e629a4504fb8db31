"""Explains a difference between two IDs, from the canonical form that the IDs hash."""
