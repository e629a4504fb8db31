"""Pairs the weights of two models, and measures how far they moved."""
