"""What TensorFlow graphs have in common, whoever reads them.

`ops.py` has the named groups of ops, and `walks.py` the walks over a graph.
"""
