"""Keeps track of a whole tree of models: scanning, duplicates, lineage and lock files."""
