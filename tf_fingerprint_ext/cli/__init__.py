"""The `tf-fingerprint` command: arguments and rendering.

Start at `main.py`, and then read the command's own module in `commands/`.
"""
