"""A tree on a file system that only `tf.io.gfile` knows, such as `ram://`."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tf_fingerprint_ext.errors import ProblemError
from tf_fingerprint_ext.storage import failures, tree
from tf_fingerprint_ext.storage.tree import Blocks, Entry, Listing, ReadInto, RemoteTree
from tf_fingerprint_ext.support.optional import tensorflow
from tf_fingerprint_ext.text import printable


@dataclass(frozen=True)
class GfileTree(RemoteTree):
    @property
    def stream_bytes(self) -> int:
        return 2**30  # TensorFlow's GCS client fetches 64 MiB at a time, wanted or not.

    @property
    def _tf(self) -> Any:
        return tensorflow(f"The path {printable(self.path)}")

    def _url(self, name: str) -> str:
        return tree.join(
            self.address if self.address.endswith("://") else self.address.rstrip("/"), name
        )

    @contextlib.contextmanager
    def _explained(self, action: str, name: str) -> Iterator[None]:
        try:
            yield
        except self._tf.errors.OpError as error:
            raise failures.explain(action, self._url(name), error) from error

    def at(self, name: str) -> "GfileTree":
        return GfileTree(self._url(name))

    def split(self) -> "tuple[GfileTree, str]":
        scheme, _, key = self._url("").partition("://")
        folder, _, name = key.rpartition("/")
        return GfileTree(f"{scheme}://{folder}"), name

    def entry(self, name: str) -> Entry | None:
        url, gfile, absent = self._url(name), self._tf.io.gfile, self._tf.errors.NotFoundError
        with self._explained("read", name):
            with contextlib.suppress(absent):
                info = gfile.stat(url)
                if info.is_directory or gfile.isdir(url):
                    return Entry("folder")
                return Entry("file", info.length, None, info.mtime_nsec)
            # An object store may have no entry for a folder, only the names inside it.
            with contextlib.suppress(absent):
                return Entry("folder") if gfile.listdir(url) else None
        return None

    def children(self, name: str) -> Listing:
        # `listdir` reports any failure as "not found", so that must never read as an empty folder.
        with self._explained("list", name):
            listed = self._tf.io.gfile.listdir(self._url(name))
        names = sorted({child.partition("/")[0] for child in listed} - {""})
        entries = ((child, self.entry(tree.join(name, child))) for child in names)
        return {child: entry for child, entry in entries if entry is not None}

    def walk(self, name: str) -> Listing:
        return tree.walk_by_folder(self, name)

    @contextlib.contextmanager
    def stream(self, name: str, entry: Entry, offset: int, size: int) -> Iterator[ReadInto]:
        def read_into(buffer: memoryview) -> None:
            with self._explained("read", name):
                data = file.read(len(buffer))
            if len(data) == len(buffer):
                buffer[:] = data
            elif entry.is_same_version(self.entry(name)):
                raise failures.explain("read", self._url(name), EOFError("the file ended early"))
            else:
                raise ProblemError(tree.changed_meanwhile(name))

        with self._explained("read", name), self._tf.io.gfile.GFile(self._url(name), "rb") as file:
            if offset:
                file.seek(offset)
            yield read_into

    def write(self, name: str, blocks: Blocks, exclusive: bool = False) -> None:
        gfile, temporary = self._tf.io.gfile, tree.temporary_name(name)
        try:
            with self._explained("write", name):
                gfile.makedirs(self._url(name.rpartition("/")[0]))
                with gfile.GFile(self._url(temporary), "wb") as file:
                    file.write(b"")  # The file is made at the first write.
                    for block in blocks:
                        file.write(bytes(block))
                try:
                    gfile.rename(self._url(temporary), self._url(name), overwrite=not exclusive)
                except self._tf.errors.AlreadyExistsError:
                    raise tree.already_exists(self._url(name)) from None
        finally:
            with contextlib.suppress(self._tf.errors.OpError):
                gfile.remove(self._url(temporary))

    def move(self, source: str, name: str) -> None:
        with self._explained("write", name):
            self._tf.io.gfile.makedirs(self._url(name.rpartition("/")[0]))
            self._tf.io.gfile.rename(self._url(source), self._url(name), overwrite=True)

    def remove(self, name: str) -> None:
        with self._explained("remove", name), contextlib.suppress(self._tf.errors.NotFoundError):
            self._tf.io.gfile.remove(self._url(name))
