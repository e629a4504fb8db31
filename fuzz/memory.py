"""A tree in memory, so that a fuzzer never waits for a disk."""

import contextlib
import io
import types

from tf_fingerprint_ext.storage.tree import Entry, walk_by_folder


class MemoryFolder:
    path = address = local_path = "memory"
    stream_bytes = 2**24

    def __init__(self, files):
        self.files = files

    def at(self, name):
        return types.SimpleNamespace(local_path=None, path=name)

    def entry(self, name):
        if name in self.files:
            return Entry("file", len(self.files[name]))
        return Entry("folder") if self.children(name) else None

    def children(self, name):
        prefix = name and f"{name}/"
        names = {n[len(prefix) :].split("/")[0] for n in self.files if n.startswith(prefix)}
        return {child: self.entry(prefix + child) for child in sorted(names)}

    def walk(self, name):
        return walk_by_folder(self, name)

    @contextlib.contextmanager
    def stream(self, name, entry, offset, size):
        yield io.BytesIO(self.files[name][offset : offset + size]).readinto

    def write(self, name, blocks):
        self.files[name] = b"".join(blocks)
