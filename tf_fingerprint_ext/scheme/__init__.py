"""All that decides an ID or a pin, and nothing else. It is frozen: see docs/format.md.

Start at `digests.py` for the ID, and at `meta_graph.py` for the canonical form of a graph.
"""
