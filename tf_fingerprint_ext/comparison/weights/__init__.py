"""Pairs the weights of two models, and measures how far they moved.

Read `weight_pairs.py`, `weight_changes.py` and `distance.py`, in that order.
"""
