"""Putting models where others use them: `promote` and `normalize`."""
