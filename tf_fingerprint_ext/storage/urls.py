"""Trees on the file systems that fsspec knows: web servers, other servers and object stores."""

import contextlib
import importlib
import os
import posixpath
import re
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

from tf_fingerprint_ext.errors import FingerprintError, ProblemError, StorageError
from tf_fingerprint_ext.storage import failures, private, tree
from tf_fingerprint_ext.storage.tree import Blocks, Entry, Listing, ReadInto, RemoteTree
from tf_fingerprint_ext.support import limits, progress
from tf_fingerprint_ext.text import without_secrets

Self = TypeVar("Self", bound="UrlTree")
Chunks = Generator[bytes, None, None]

# What file systems call a file's version, the most telling first.
_VERSION_KEYS = ("generation", "ETag", "etag", "sha", "mtime", "last_modified", "created")
_RANGE_BYTES = 2**24
_WHOLE_FILE = 2**62  # More bytes than any file has.
_ATTEMPTS = 4


_CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class UrlTree(RemoteTree):
    @property
    def stream_bytes(self) -> int:
        return 2**27

    def _options(self) -> dict[str, Any]:
        return {}

    def _split_url(self) -> tuple[str, str, str]:
        """The part of the URL that ends in the path, and any `::` and file systems behind it."""
        first, chain, rest = self.address.partition("::")
        # In `simplecache::s3://...`, the last link has the path.
        return (first, chain, rest) if "://" in first else (self.address, "", "")

    def _url(self, name: str) -> str:
        first, chain, rest = self._split_url()
        return tree.join(first, name) + chain + rest

    def _system_and_key(self, name: str) -> tuple[Any, str]:
        """The file system, which fsspec caches, and the name as it spells it."""
        import fsspec

        system, key = fsspec.core.url_to_fs(self._url(name), **self._options())
        return system, key

    @contextlib.contextmanager
    def _explained(self, action: str, name: str) -> Iterator[None]:
        try:
            yield
        except (FingerprintError, MemoryError):
            raise
        except Exception as error:  # Each client has errors of its own, with no common base.
            url = self._url(name)
            has_secrets = without_secrets(url) != url  # The client's own error would show them.
            raise failures.explain(action, url, error) from (None if has_secrets else error)

    def at(self: Self, name: str) -> Self:
        return replace(self, address=self._url(name))

    def split(self: Self) -> tuple[Self, str]:
        first, chain, rest = self._split_url()
        scheme, _, key = first.partition("://")
        folder, _, name = key.rstrip("/").rpartition("/")
        root = "/" if key.startswith("/") and not folder else ""
        return replace(self, address=f"{scheme}://{folder or root}{chain}{rest}"), name

    def entry(self, name: str) -> Entry | None:
        with self._explained("read", name):
            system, key = self._system_and_key(name)
            system.invalidate_cache()
            try:
                return entry_of(system.info(key))
            except (FileNotFoundError, NotADirectoryError) as error:
                if failures.hides_a_failure(error):
                    raise
                return None

    def children(self, name: str) -> Listing:
        with self._explained("list", name):
            system, key = self._system_and_key(name)
            system.invalidate_cache()
            try:
                return _named_below(key, system.ls(key, detail=True))
            except FileNotFoundError as error:
                if failures.hides_a_failure(error):
                    raise
                raise ProblemError(tree.changed_meanwhile(name or ".")) from None

    def walk(self, name: str) -> Listing:
        return tree.walk_by_folder(self, name)  # fsspec's own walk passes over errors.

    def _chunks(self, name: str, entry: Entry, start: int, end: int) -> Chunks:
        """The bytes of a range. They may end early, and the rest is then asked for again."""
        system, key = self._system_and_key(name)
        for at in range(start, end, _RANGE_BYTES):
            stop = min(at + _RANGE_BYTES, end)
            data = self._fetch(system, key, entry, at, stop)
            if len(data) != stop - at:
                return
            yield data

    def _fetch(self, system: Any, key: str, entry: Entry, start: int, end: int) -> bytes:
        return bytes(system.cat_file(key, start=start, end=end))

    def _resumed(self, name: str, entry: Entry, at: int, end: int) -> Chunks:
        """Goes on from where a connection was lost, as long as the file is still the listed one."""
        attempts = 0
        while at < end:
            try:
                with contextlib.closing(self._chunks(name, entry, at, end)) as chunks:
                    for chunk in chunks:
                        at, attempts = at + len(chunk), 0
                        yield chunk
                if at < end:
                    raise ConnectionError("the connection ended before the file did")
            except MemoryError:
                raise
            except Exception as error:
                if self._has_changed(name, entry):
                    raise ProblemError(tree.changed_meanwhile(name)) from error
                attempts += 1
                if attempts == _ATTEMPTS or failures.is_final(error):
                    raise
                time.sleep(0.05 * 2**attempts)

    def _has_changed(self, name: str, entry: Entry) -> bool:
        """False during an outage, so that the read is tried again. A later look still notices."""
        try:
            return not entry.is_same_version(self.entry(name))
        except StorageError:
            return False

    @contextlib.contextmanager
    def stream(self, name: str, entry: Entry, offset: int, size: int) -> Iterator[ReadInto]:
        pending = memoryview(b"")

        def read_into(buffer: memoryview) -> None:
            nonlocal pending
            while buffer:
                if not pending:
                    with self._explained("read", name):
                        pending = memoryview(next(chunks))
                count = min(len(buffer), len(pending))
                buffer[:count] = pending[:count]
                buffer, pending = buffer[count:], pending[count:]

        with contextlib.closing(self._resumed(name, entry, offset, offset + size)) as chunks:
            yield read_into

    def write(self, name: str, blocks: Blocks, exclusive: bool = False) -> None:
        # An open remote file is committed when it is closed, even by an error. So fill a local one.
        with private.filling(self.at(name).path) as spool:
            file = os.path.join(spool.address, "upload")
            with open(file, "wb") as out:
                out.writelines(blocks)
            with self._explained("write", name):
                try:
                    self._upload(file, name, exclusive)
                except Exception as error:
                    if exclusive and failures.is_taken(error):
                        raise tree.already_exists(self._url(name)) from error
                    raise

    def _upload(self, file: str, name: str, exclusive: bool) -> None:
        system, key = self._system_and_key(name)
        system.makedirs(key.rpartition("/")[0], exist_ok=True)
        temporary = self._system_and_key(tree.temporary_name(name))[1]
        try:
            system.put_file(file, temporary, callback=_upload_callback(file))
            if exclusive and system.exists(key):
                raise FileExistsError(key)
            system.mv(temporary, key)
        finally:
            with contextlib.suppress(OSError):
                system.rm_file(temporary)

    def move(self, source: str, name: str) -> None:
        with self._explained("write", name):
            system, key = self._system_and_key(name)
            system.makedirs(key.rpartition("/")[0], exist_ok=True)
            system.cp_file(self._system_and_key(source)[1], key)

    def remove(self, name: str) -> None:
        with self._explained("remove", name), contextlib.suppress(FileNotFoundError):
            system, key = self._system_and_key(name)
            system.rm_file(key)


class ServerTree(UrlTree):
    """A server's URL is never a chain of file systems, so `::` in it is a part of a name."""

    def _split_url(self) -> tuple[str, str, str]:
        return self.address, "", ""

    def _system_and_key(self, name: str) -> tuple[Any, str]:
        import fsspec

        url = self._url(name)
        system, _ = fsspec.core.url_to_fs(url.partition("::")[0], **self._options())
        return system, system._strip_protocol(url)


class WebTree(ServerTree):
    """One file on a web server. Not every server can send a range, so the file is read whole."""

    @property
    def stream_bytes(self) -> int:
        return _WHOLE_FILE

    def _split_url(self) -> tuple[str, str, str]:
        """The query is no part of the file's name."""
        return self.address.partition("?")

    def _chunks(self, name: str, entry: Entry, start: int, end: int) -> Chunks:
        system, key = self._system_and_key(name)
        with system.open(key, "rb", block_size=0) as file:
            at = 0
            while at < end and (chunk := file.read(min(2**20, end - at))):
                if at + len(chunk) > start:
                    yield chunk[max(start - at, 0) :]
                at += len(chunk)

    def read_within(self, name: str, most: int) -> bytes | None:
        """A file whose size the server need not give, or None if it is absent."""
        with self._explained("read", name):
            system, key = self._system_and_key(name)
            try:
                with system.open(key, "rb", block_size=0) as file:
                    return limits.read_within(file, most)
            except FileNotFoundError as error:
                if failures.hides_a_failure(error):
                    raise
                return None


def _upload_callback(file: str) -> Any:
    from fsspec.callbacks import Callback

    advance, callback = progress.meter(os.path.getsize(file)), Callback()
    callback.relative_update = advance
    return callback


def entry_of(info: dict[str, Any]) -> Entry:
    if info["type"] == "directory":
        return Entry("folder")
    if info["type"] != "file":
        return Entry("special")
    if info["size"] is None:
        raise ValueError("the server does not say how large the file is")
    version = next((str(info[key]) for key in _VERSION_KEYS if info.get(key)), None)
    # If only the CRC of GCS has changed, the file is hashed again.
    return Entry("file", int(info["size"]), version=version, touched=info.get("crc32c"))


def _named_below(folder: str, infos: list[dict[str, Any]]) -> Listing:
    """A listing by name below `folder`, without the objects that tools leave to mark folders."""
    prefix = folder.strip("/")
    if prefix:
        prefix += "/"
    listing: Listing = {}
    for info in infos:
        full, entry = info["name"].lstrip("/"), entry_of(info)
        name = full.removeprefix(prefix).removesuffix("/") if full.startswith(prefix) else ""
        if not entry.size and (full.endswith("/") or name.endswith("_$folder$")):
            name, entry = name.removesuffix("_$folder$"), Entry("folder")
        if name and (name not in listing or entry.kind == "folder"):
            listing[name] = entry
    return dict(sorted(listing.items()))


class BucketTree(ServerTree):
    """S3 and GCS, which also list in bulk and can read a given version.

    An object store writes a file atomically and, if asked, only under a free name.
    """

    # Older releases drop the condition of a write in silence, and overwrite.
    _oldest_clients: ClassVar[dict[str, tuple[int, ...]]]

    def _options(self) -> dict[str, Any]:
        return {"use_listings_cache": False}

    def entry(self, name: str) -> Entry | None:
        found = super().entry(name)
        # Some tools mark a folder with an empty object of the same name.
        if found and found.kind == "file" and not found.size and self._holds_objects(name):
            return Entry("folder")
        return found

    def _holds_objects(self, name: str) -> bool:
        try:
            return bool(self.children(name))
        except ProblemError:
            return False

    def bulk(self, name: str = "") -> Listing:
        with self._explained("list", name):
            system, key = self._system_and_key(name)
            return _named_below(key, list(system.find(key, detail=True).values()))

    def walk(self, name: str) -> Listing:
        found = self.bulk(name)
        tree.check_file_count(len(found), name)
        folders = set(map(posixpath.dirname, found))
        return {
            tree.join(name, below): entry
            for below, entry in found.items()
            if entry.kind != "folder" and (entry.size or below not in folders)
        }

    def _upload(self, file: str, name: str, exclusive: bool) -> None:
        if exclusive:
            for client, oldest in self._oldest_clients.items():
                version = importlib.import_module(client).__version__
                if tuple(map(int, re.findall("[0-9]+", version))) < oldest:
                    reason = f"{client} {version} could overwrite what another run writes there"
                    remedy = f"Install {client} {'.'.join(map(str, oldest))} or later"
                    raise tree.cannot("write", self.path, reason, remedy)
        system, key = self._system_and_key(name)
        mode = "create" if exclusive else "overwrite"
        system.put_file(file, key, callback=_upload_callback(file), mode=mode)


class S3Tree(BucketTree):
    _oldest_clients: ClassVar = {"s3fs": (2024, 12), "aiobotocore": (2, 15)}

    def _chunks(self, name: str, entry: Entry, start: int, end: int) -> Chunks:
        # One request for the whole range, read as it arrives. s3fs's own files ask for each block.
        from fsspec.asyn import sync

        system, path = self._system_and_key(name)
        bucket, key, _ = system.split_path(path)
        request = {"Bucket": bucket, "Key": key, "Range": f"bytes={start}-{end - 1}"}
        if entry.version:
            request["IfMatch"] = entry.version
        response = system.call_s3("get_object", **request, **system.req_kw)
        body = response["Body"]
        try:
            if response["ContentLength"] != end - start:
                raise ConnectionError("the server sent another range than was asked for")
            while chunk := sync(system.loop, _read_some, body):
                yield chunk
        finally:
            system.loop.call_soon_threadsafe(body.close)


async def _read_some(body: Any) -> bytes:
    """Gathers a good amount in the client's thread, since each hop between threads costs."""
    parts: list[bytes] = []
    size = 0
    while size < _CHUNK_BYTES and (part := await body.read(_CHUNK_BYTES)):
        parts.append(part)
        size += len(part)
    return b"".join(parts)


class GcsTree(BucketTree):
    _oldest_clients: ClassVar = {"gcsfs": (2024, 12)}

    def _fetch(self, system: Any, key: str, entry: Entry, start: int, end: int) -> bytes:
        return bytes(system.cat_file(key, start=start, end=end, generation=entry.version))


class AzureTree(ServerTree):
    def _upload(self, file: str, name: str, exclusive: bool) -> None:
        system, key = self._system_and_key(name)
        system.put_file(file, key, callback=_upload_callback(file), overwrite=not exclusive)
