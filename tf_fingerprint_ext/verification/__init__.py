"""Checks a model against its record and against the fingerprints that are expected.

Start at `verify` in `checking.py`. `policy.py` gives the one verdict, whoever asks.
"""

# Pickles name the class by this module.
from tf_fingerprint_ext.verification.checking import Report

__all__ = ["Report"]
