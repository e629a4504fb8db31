"""What is known of a model once it has been read, whatever its kind.

Start at `Place` and `Model` in `model.py`.
"""
