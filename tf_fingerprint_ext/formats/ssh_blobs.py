"""Reads the fields of OpenSSH's public keys and signatures. Only `ssh-keygen` checks them."""

import base64
import hashlib
from typing import NamedTuple

from tf_fingerprint_ext.errors import MalformedError

_START = b"SSHSIG\0\0\0\1"  # With the version of PROTOCOL.sshsig.
_SIGNATURE_FIELDS = 5
_SUFFIX = "@tf-fingerprint"
DEFAULT_SCOPE = "model"


class Signature(NamedTuple):
    """What a signature says of itself."""

    text: str  # In Base64, on one line.
    key: bytes  # The public key or the certificate.
    namespace: str

    @property
    def is_by_certificate(self) -> bool:
        return b"-cert-v01@openssh.com" in self.key

    @property
    def scope(self) -> str | None:
        """None if it was made for another program, such as Git."""
        if self.namespace.endswith(_SUFFIX):
            return self.namespace.removesuffix(_SUFFIX)
        return None


def namespace_of(scope: str) -> str:
    return scope + _SUFFIX


def decode_signature(text: str) -> Signature:
    blob = _from_base64(text)
    if not blob.startswith(_START):
        raise MalformedError("it is no SSH signature")
    fields = _fields(blob[len(_START) :])
    if len(fields) != _SIGNATURE_FIELDS or not fields[1].isascii():
        raise MalformedError("it lacks the fields of an SSH signature")
    namespace = fields[1].decode()
    if not namespace or not namespace.isprintable():
        raise MalformedError("it has no readable namespace")
    return Signature(text, fields[0], namespace)


def decode_key(key_type: str, text: str) -> bytes:
    blob = _from_base64(text)
    fields = _fields(blob)
    if len(fields) < 2 or fields[0] != key_type.encode():
        raise MalformedError(f"it is no {key_type} key")
    return blob


def key_id(key: bytes) -> str:
    """The key's name as `ssh-keygen -l` prints it."""
    return "SHA256:" + base64.b64encode(hashlib.sha256(key).digest()).decode().rstrip("=")


def _from_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise MalformedError("it is cut short, or is not Base64") from None


def _fields(blob: bytes) -> list[bytes]:
    """Each field is four bytes of length, and then its content."""
    fields, at = [], 0
    while at < len(blob):
        end = at + 4 + int.from_bytes(blob[at : at + 4], "big")
        if end > len(blob):
            raise MalformedError("it is cut short")
        fields.append(blob[at + 4 : end])
        at = end
    return fields
