"""Wraps and hooks the saves and loads of other libraries, which it imports late.

Start at `checked_load` in `loading.py` and `checked_save` in `saving.py`. `wrappers.py` has the
public calls that lead there, and the modules that end in `_hooks` have the libraries' own.
"""
