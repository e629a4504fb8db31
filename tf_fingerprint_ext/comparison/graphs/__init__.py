"""Explains how the graphs of two SavedModels differ.

Start at `program_changes.py`, which pairs the functions. `nodes.py` compares one pair.
"""
