"""The `tf-fingerprint` command: arguments and rendering."""
