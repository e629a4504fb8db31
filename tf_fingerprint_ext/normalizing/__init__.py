"""Removes from a model's files what differs between two runs of one script.

Start at `in_place.py`, which a reproducible save calls, or at `copies.py` for `tfe.normalize`.
`keras_files.py` rewrites a `.keras` file. The other modules rewrite a SavedModel.
"""
