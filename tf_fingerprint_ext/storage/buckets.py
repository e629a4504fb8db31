"""Trees on object stores, which write a file atomically and, if asked, only under a free name."""

import importlib
import posixpath
import re
from typing import Any, ClassVar

from tf_fingerprint_ext.errors import ProblemError
from tf_fingerprint_ext.storage import tree, urls
from tf_fingerprint_ext.storage.tree import Entry, Listing
from tf_fingerprint_ext.storage.urls import Chunks, ServerTree

_CHUNK_BYTES = 2**20


class BucketTree(ServerTree):
    """S3 and GCS, which also list in bulk and can read a given version."""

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
            return urls.named_below(key, list(system.find(key, detail=True).values()))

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
        system.put_file(file, key, callback=urls.upload_callback(file), mode=mode)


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
        system.put_file(file, key, callback=urls.upload_callback(file), overwrite=not exclusive)
