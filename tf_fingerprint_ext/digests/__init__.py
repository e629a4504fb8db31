"""Scheme 1, as `docs/format.md` defines it. A released scheme never changes."""
