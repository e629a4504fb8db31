"""Compares the weights of a model in memory with a stored model, and remembers what was loaded.

Start at `loaded_objects.py`, which says what is compared after each load, and at `checks.py`
for a save. `verify_loaded.py` asks the same question later on. A model can differ from its file in
three ways: `omissions.py` finds weights that only the model has, `unused_weights.py` those that
only the file has, and `adapted_state.py` other statistics, vocabularies or bins. `layouts.py` finds
weights in each other's places.
"""
