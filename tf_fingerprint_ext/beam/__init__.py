"""Spreads a scan over the workers of an Apache Beam pipeline. It needs the extra [beam]."""

from tf_fingerprint_ext.beam.transforms import Scan

__all__ = ["Scan"]
