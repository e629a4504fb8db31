"""Decides whether the signatures on a model's entries meet a signers file."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tf_fingerprint_ext.errors import FingerprintError, MalformedError
from tf_fingerprint_ext.formats import lockfile, signers_file, ssh_blobs
from tf_fingerprint_ext.formats.lockfile import Entry
from tf_fingerprint_ext.formats.signers_file import SignersFile
from tf_fingerprint_ext.formats.ssh_blobs import Signature
from tf_fingerprint_ext.storage.paths import read_whole
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import printable, quoted, shown_path, some
from tf_fingerprint_ext.verification import ssh_keygen

_REMEDY = "See ALLOWED SIGNERS in `man ssh-keygen`, and docs/approving.md."


@dataclass(frozen=True)
class Signers:
    source: str
    file: SignersFile


@dataclass(frozen=True)
class Signed:
    """An entry whose signature counts."""

    name: str
    remark: str
    identity: frozenset[str]  # The key and the names that it was made under.


@dataclass(frozen=True)
class Tally:
    """What the entries of one fingerprint amount to."""

    signed: tuple[Signed, ...]
    shortfall: str  # Why they do not admit the model; "" if they do.


class _DoesNotCount(Exception):
    """Says why one entry does not."""


def read_signers(path: str) -> Signers:
    """Raises FingerprintError if the file is missing or malformed, or `ssh-keygen` is absent."""
    try:
        data = read_whole(path, limits.SIGNERS_BYTES)
        if data is None:
            raise MalformedError("there is no such file")
        file = _decoded(data)
    except MalformedError as error:
        cause = f"Cannot use the signers file {shown_path(path)}: {error}"
        raise FingerprintError(printable(f"{cause}. {_REMEDY}")) from error
    ssh_keygen.program()
    return Signers(shown_path(path), file)


_decoded = functools.lru_cache(maxsize=4)(signers_file.decode)


def tally(pin: str, entries: Iterable[Entry], signers: Signers) -> Tally:
    """Raises MalformedError if a signature cannot be read. Nothing is cached, as keys expire."""
    signed, reasons = [], []
    for entry in dict.fromkeys(entries):
        try:
            signed.append(_check(pin, entry, signers.file))
        except _DoesNotCount as reason:
            reasons.append(str(reason))
    people, required = _count_people(signed, signers.file), signers.file.required
    if people >= required:
        return Tally(tuple(signed), "")

    shortfall = f"has no signature that {signers.source} accepts"
    if signed:
        names = some(list(dict.fromkeys(each.name for each in signed)))
        shortfall = (
            f"is signed by {people} of the {required} people that {signers.source} requires "
            f"({names})"
        )
    if len(signed) > people:
        reasons.append("signatures that share a key or a name count once")
    if reasons:
        shortfall += f": {some(list(dict.fromkeys(reasons)), 5, '; ')}"
    return Tally((), shortfall)


def _check(pin: str, entry: Entry, file: SignersFile) -> Signed:
    if entry.signature is None:
        raise _DoesNotCount("an entry is not signed")
    try:
        signature = ssh_blobs.decode_signature(entry.signature)
    except MalformedError as error:
        raise MalformedError(f"a signature of {pin} is malformed: {error}") from error
    if signature.scope is None:
        raise _DoesNotCount(f"a signature was made for {quoted(signature.namespace)}, not for us")

    names = _names_of(signature, file)
    message, complaint = lockfile.signed_message(pin, entry.remark), ""
    for name in names:
        key_id, complaint = ssh_keygen.verify(signature, message, file.for_ssh, name)
        if key_id:
            return Signed(name, entry.remark, _identity(key_id, names))
    whose = f"the signature of {names[0]} for the scope {quoted(signature.scope)}"
    if "verification failed" in complaint:
        raise _DoesNotCount(
            f"{whose} does not fit its line, which was edited or saved in another code page"
        )
    raise _DoesNotCount(f"{whose} is refused, as ssh-keygen says {quoted(complaint)}")


def _names_of(signature: Signature, file: SignersFile) -> list[str]:
    """Those who may own the signature's key."""
    if signature.is_by_certificate:
        if names := ssh_keygen.names_in_certificate(signature, file.for_ssh):
            return names
        raise _DoesNotCount("a certificate has expired, or no cert-authority has signed it")
    names = []
    for signer in file.signers:
        if signer.key == signature.key and not signer.is_authority:
            names += signer.names
    if not names:
        raise _DoesNotCount(f"the key {ssh_blobs.key_id(signature.key)} is no signer's")
    return list(dict.fromkeys(names))


def _identity(key_id: str, names: Iterable[str]) -> frozenset[str]:
    return frozenset([key_id, *(name.casefold() for name in names)])


def _count_people(signed: Sequence[Signed], file: SignersFile) -> int:
    """Whatever shares a key or a name is one person, also through lines that signed nothing."""
    if len(signed) < 2:
        return len(signed)
    links = [each.identity for each in signed]
    for signer in file.signers:
        if not signer.is_authority:
            links.append(_identity(ssh_blobs.key_id(signer.key), signer.names))
    return len({_all_linked(each.identity, links) for each in signed})


def _all_linked(identity: frozenset[str], links: list[frozenset[str]]) -> frozenset[str]:
    while True:
        wider = identity.union(*(link for link in links if not link.isdisjoint(identity)))
        if wider == identity:
            return identity
        identity = wider
