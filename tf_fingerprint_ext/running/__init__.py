"""Runs models and compares their outputs. Nothing else in the library runs a model."""
