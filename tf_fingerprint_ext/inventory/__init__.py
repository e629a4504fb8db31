"""Keeps track of a whole tree of models: scanning, duplicates, lineage and lock files.

Start at `scan` in `scanning.py`. `walking.py` says where models may be, and `opening.py` opens
each.
"""
