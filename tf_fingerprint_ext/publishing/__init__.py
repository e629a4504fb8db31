"""Puts models where others use them, and approves them.

Start at `promoting.py` for `promote`, `approving.py` for `approve`, and `placing.py` for the last
step of a save.
"""
