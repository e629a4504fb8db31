"""From bytes to structures and back, with no policy.

Start at `layout.py` for the files of a SavedModel. Each other module stands for one format.
"""
