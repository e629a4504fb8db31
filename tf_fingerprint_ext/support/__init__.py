"""Small helpers that know nothing of models: limits, logging, threads and progress.

Each module stands alone. `limits.py` is the one that users notice.
"""
