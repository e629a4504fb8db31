"""One package for each kind of model, and the table that lists them.

Start at `kind.py` for what a kind must say, and at `locating.py` for how a path becomes a model.
"""
