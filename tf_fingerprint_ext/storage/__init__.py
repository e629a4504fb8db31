"""One interface for a tree of files, on a disk, in a bucket or in an archive.

Start at `Tree` in `tree.py`. `paths.py` picks the implementation for a path or a URL.
"""
