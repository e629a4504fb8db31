"""The value that names a model, and the parsing of its ID."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.support.text import quoted

SCHEME = 1
PARTS = ("program", "signatures", "objects", "weights", "assets")
NATIVE_FIELDS = (
    "saved_model_checksum",
    "graph_def_program_hash",
    "signature_def_hash",
    "saved_object_graph_hash",
    "checkpoint_hash",
)
_ID = re.compile(r"fp([0-9]{1,9}):[0-9a-f]{64}")


@dataclass(frozen=True)
class Version:
    """TensorFlow's `VersionDef` for its own five hashes."""

    producer: int = 1
    min_consumer: int = 0
    bad_consumers: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Fingerprint:
    """A model's ID and its five parts, with TensorFlow's own hashes beside them.

    Fingerprints are equal when their IDs are. Read from a file that only TensorFlow wrote, the ID
    and the parts are None, and it equals only another such fingerprint with the same hashes.
    """

    id: str | None = None
    program: str | None = None
    signatures: str | None = None
    objects: str | None = None
    weights: str | None = None
    assets: str | None = None
    parents: tuple[str, ...] = ()
    saved_model_checksum: int = 0
    graph_def_program_hash: int = 0
    signature_def_hash: int = 0
    saved_object_graph_hash: int = 0
    checkpoint_hash: int = 0
    version: Version = Version()

    def singleprint(self) -> str:
        """TensorFlow's short form of its own hashes. It is not fit to gate on; `id` is."""
        return "/".join(str(getattr(self, name)) for name in NATIVE_FIELDS[1:])

    def to_dict(self) -> dict[str, Any]:
        """The values as JSON can hold them."""
        return {
            **{name: getattr(self, name) for name in ("id", *PARTS)},
            "parents": list(self.parents),
            **{name: getattr(self, name) for name in NATIVE_FIELDS},
        }

    def _identity(self) -> object:
        return self.id or tuple(getattr(self, name) for name in NATIVE_FIELDS)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Fingerprint):
            return NotImplemented
        return self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __str__(self) -> str:
        return self.id or f"TensorFlow's fingerprint {self.singleprint()}"

    def __repr__(self) -> str:
        return f"<Fingerprint {self}>"


@dataclass(frozen=True)
class GraphFingerprint:
    """The three parts that a MetaGraphDef decides without the files around it."""

    program: str
    signatures: str
    objects: str


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def parse_id(value: object, role: str) -> str:
    """Returns the ID in `value`, which people paste in any letter case and with stray spaces."""
    given = value.id if isinstance(value, Fingerprint) else value
    text = given.strip().lower() if isinstance(given, str) else ""
    match = _ID.fullmatch(text)
    if not match:
        shown = quoted(value if isinstance(value, str) else repr(value))
        raise UsageError(
            f"{role} is {shown}, which is not a model ID. An ID is 'fp1:' and 64 hex digits; "
            "`tf-fingerprint show DIR` prints it."
        )
    if match[1] != str(SCHEME):
        raise UsageError(
            f"{role} is an ID of scheme {match[1]}, but this release knows only scheme {SCHEME}. "
            "Check the ID, or upgrade tf_fingerprint_ext."
        )
    return text


Parents = Iterable[str | Fingerprint] | str | Fingerprint


def parse_parents(parents: Parents) -> tuple[str, ...]:
    several = isinstance(parents, Iterable) and not isinstance(parents, (str, bytes))
    given: Any = parents if several else [parents]
    return tuple(parse_id(parent, "A parent") for parent in given)
