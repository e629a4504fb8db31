"""The `assets` part, and the ID over all five."""

from collections.abc import Mapping

from tf_fingerprint_ext.fingerprint import PARTS, SAVED_MODEL, SCHEME
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.scheme.encoding import digest


def assets(files: Mapping[str, FileDigest]) -> dict[str, FileDigest]:
    return {name: file for name, file in files.items() if name.startswith(layout.ASSETS)}


def assets_digest(files: Mapping[str, FileDigest]) -> bytes:
    named = ((layout.to_bytes(name), file.digest) for name, file in files.items())
    return digest("assets", sorted(named))


def model_id(parts: Mapping[str, str], kind: str = SAVED_MODEL) -> str:
    fields = [bytes.fromhex(parts[part]) for part in PARTS]
    if kind != SAVED_MODEL:
        fields.insert(0, kind.encode())
    return f"fp{SCHEME}:" + digest("id", *fields).hex()
