"""Runs models and compares their outputs. Nothing else in the library runs a model.

`probing.py` is the entry. `launching.py` picks a `Runner` for each kind of model, `data/` and
`generated_inputs.py` supply the inputs, and `trials.py` runs them and has the outputs scored.
"""
