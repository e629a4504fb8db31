"""Writes the record, and holds a model against it and against pins."""

# Pickles name the class by this module.
from tf_fingerprint_ext.verification.checking import Report

__all__ = ["Report"]
