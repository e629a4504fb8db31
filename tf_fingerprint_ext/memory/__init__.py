"""Compares the weights of a model in memory with a stored model, and remembers what was loaded.

Start at `destinations.py`, which says what is compared after each kind of load. `verify_loaded.py`
asks the same question later on.
"""
