"""Finds the effects of a model: the ways in which it reaches outside itself when it loads or runs.

`op_table.py` classes every op. Start at `graph_effects.py` for a TensorFlow graph, and at
`keras_code.py` for a Keras config.
"""
