"""Explains how the graphs of two SavedModels differ."""
