"""`origin`: finds the stored model that the weights of an export or a conversion came from.

Start at `origin` in `ranking.py`. It compares each candidate through `search.py`, or through
`tracing.py` if the model is a conversion.
"""
