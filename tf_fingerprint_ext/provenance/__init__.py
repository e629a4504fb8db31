"""`origin`: finds the stored model that the weights of an export or a conversion came from.

Start at `origin` in `ranking.py`.
"""
