"""Proves that the signatures of two SavedModels compute the same."""
