"""Explains how two models differ, from the canonical form that their IDs hash.

Start at `diff` in `diffing.py`. `changes.py` has its result, and `gates.py` judges that.
"""
