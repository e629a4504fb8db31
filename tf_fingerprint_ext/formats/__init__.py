"""Readers and writers of bytes: storage, the graph, the checkpoint and our own files."""
