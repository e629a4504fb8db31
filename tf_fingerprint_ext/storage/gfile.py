"""A folder on any file system that `tf.io.gfile` knows, such as `gs://` or `ram://`."""

import contextlib
from collections.abc import Iterator

from tf_fingerprint_ext.errors import ProblemError
from tf_fingerprint_ext.storage import local as storage
from tf_fingerprint_ext.support.optional import tensorflow
from tf_fingerprint_ext.support.text import printable


class RemoteFolder:
    def __init__(self, path: str) -> None:
        self.path = path
        tf = tensorflow(f"The path {printable(path)}")
        self._gfile, self._errors = tf.io.gfile, tf.errors

    def _join(self, name: str) -> str:
        base = self.path if self.path.endswith("://") else self.path.rstrip("/")
        return base + ("/" if name and not base.endswith("/") else "") + name

    @contextlib.contextmanager
    def _explained(self, action: str, name: str) -> Iterator[None]:
        try:
            yield
        except self._errors.OpError as error:
            raise storage.cannot(action, self._join(name), error.message) from error

    def at(self, name: str) -> "RemoteFolder":
        return RemoteFolder(self._join(name))

    def entry(self, name: str) -> storage.Entry | None:
        path = self._join(name)
        with self._explained("read", name):
            try:
                info = self._gfile.stat(path)
            except self._errors.NotFoundError:
                info = None
            if info is not None and not info.is_directory and not self._gfile.isdir(path):
                return storage.Entry("file", info.length, None, info.mtime_nsec)
            # An object store may have no entry for a folder, only the names inside it.
            return storage.Entry("folder") if info is not None or self.names(name) else None

    def names(self, name: str) -> list[str]:
        with self._explained("list", name):
            try:
                listed = self._gfile.listdir(self._join(name))
            except self._errors.NotFoundError:
                return []
        return sorted({child.partition("/")[0] for child in listed} - {""})

    @contextlib.contextmanager
    def open(self, name: str) -> Iterator[storage.ReadInto]:
        def read_into(buffer: memoryview, offset: int) -> None:
            try:
                if file.tell() != offset:
                    file.seek(offset)
                data = file.read(len(buffer))
            except (self._errors.OutOfRangeError, self._errors.NotFoundError):
                data = b""
            if len(data) != len(buffer):
                raise ProblemError(storage.changed_meanwhile(name))
            buffer[:] = data

        with self._explained("read", name), self._gfile.GFile(self._join(name), "rb") as file:
            yield read_into

    def replace(self, name: str, data: bytes) -> None:
        temporary = self._join(storage.temporary_name(name))
        try:
            with self._explained("write", name):
                with self._gfile.GFile(temporary, "wb") as file:
                    file.write(data)
                self._gfile.rename(temporary, self._join(name), overwrite=True)
        finally:
            for leftover in storage.leftovers(self, name):
                with contextlib.suppress(self._errors.OpError):
                    self._gfile.remove(self._join(leftover))
