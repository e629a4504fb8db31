"""The value that names a model, and the parsing of its text.

A model's *fingerprint* is one string that covers all that a loader uses. The code also calls that
string the *pin*. It begins with the *ID*, which leaves out what a rebuild changes. The *record* is
the copy that is stored with a model, as in `fingerprint.pb`.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.support.arguments import one_or_several
from tf_fingerprint_ext.text import quoted

SCHEME = 1
SAVED_MODEL, KERAS, HDF5, CHECKPOINT = "saved_model", "keras", "hdf5", "checkpoint"
TFLITE, GRAPH_DEF, OPAQUE = "tflite", "graph_def", "opaque"
PARTS = ("program", "signatures", "objects", "weights", "assets")
NATIVE_FIELDS = (
    "saved_model_checksum",
    "graph_def_program_hash",
    "signature_def_hash",
    "saved_object_graph_hash",
    "checkpoint_hash",
)
_ID = re.compile(r"fp([0-9]{1,9}):[0-9a-f]{64}")
_PIN = re.compile(_ID.pattern + r"(\+[0-9a-f]{64})?")
_SHORT = re.compile(r"(fp1:)?[0-9a-f]{6,63}(\.\.\.|\u2026)?")
_ANY_SCHEME = re.compile(r"fp([0-9]{1,9}):")
# What people paste around a pin: spaces of every kind, byte order marks and quotes.
SPACES = " \t\r\n\f\v\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff"
SPACES += "".join(map(chr, range(0x2000, 0x200C)))
QUOTES = ("''", '""', "``", "\u2018\u2019", "\u201c\u201d")


@dataclass(frozen=True)
class Version:
    """TensorFlow's `VersionDef` for its own five hashes."""

    producer: int = 1
    min_consumer: int = 0
    bad_consumers: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Fingerprint:
    """Names a model. Its text is what a deployment expects, and it equals that text.

    `id` is the first part of the text. It is made from the five parts, and stays the same when a
    model is only built again. TensorFlow's own hashes are kept beside them. Read from a file that
    only TensorFlow wrote, the ID and the parts are None, and those hashes are compared instead.

    Attributes:
        id: The digest of the five parts that follow.
        program: The digest of what the model computes.
        signatures: The digest of what its callers must know.
        objects: The digest of the Python object that loading builds.
        weights: The digest of its tensors.
        assets: The digest of its other files, such as vocabularies.
        parents: The IDs of the models that it was made from. They count in no comparison.
        kind: The kind of model, such as "saved_model" or "keras".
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
    kind: str = SAVED_MODEL
    _beyond_id: str = ""  # The digest of what a loader uses and the ID leaves out, if anything.

    @property
    def pin(self) -> str | None:
        """The fingerprint as text: the ID, then "+" and a digest of anything that it leaves out."""
        return f"{self.id}+{self._beyond_id}" if self._beyond_id else self.id

    def singleprint(self) -> str:
        """TensorFlow's short form of its own hashes. It is not fit to gate on."""
        return "/".join(str(getattr(self, name)) for name in NATIVE_FIELDS[1:])

    def to_dict(self) -> dict[str, Any]:
        """The values as JSON can hold them."""
        return {
            **{name: getattr(self, name) for name in ("id", "pin", "kind", *PARTS)},
            "parents": list(self.parents),
            **{name: getattr(self, name) for name in NATIVE_FIELDS},
        }

    def _identity(self) -> object:
        return self.pin or tuple(getattr(self, name) for name in NATIVE_FIELDS)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return str(self) == other
        if not isinstance(other, Fingerprint):
            return NotImplemented
        return self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        return self.pin or f"TensorFlow's fingerprint {self.singleprint()}"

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


def _unwrapped(text: str) -> str:
    text = text.strip(SPACES)
    return text[1:-1].strip(SPACES) if len(text) > 1 and text[0] + text[-1] in QUOTES else text


def parse_pin(value: object, role: str) -> str:
    """The fingerprint in `value`. People paste them in any letter case, quoted and with spaces."""
    given = value.pin if isinstance(value, Fingerprint) else value
    text = _unwrapped(given).lower() if isinstance(given, str) else ""
    scheme = _ANY_SCHEME.match(text)
    if scheme and scheme[1] != str(SCHEME):
        raise UsageError(
            f"{role} is an ID of scheme {scheme[1]}, but this release knows only scheme {SCHEME}. "
            "Check the ID, or upgrade tf_fingerprint_ext."
        )
    if not _PIN.fullmatch(text):
        shown = quoted(value if isinstance(value, str) else repr(value))
        if _SHORT.fullmatch(text):
            raise UsageError(
                f"{role} is {shown}, which is only the start of a fingerprint, as tables "
                "print it. `tf-fingerprint show MODEL --pin` and `scan --json` give the whole one."
            )
        raise UsageError(
            f"{role} is {shown}, which is not a fingerprint. That is 'fp1:' and 64 hex digits, and "
            "for some models '+' and 64 more. `tf-fingerprint show MODEL --pin` prints it."
        )
    return text


def id_in(pin: str) -> str:
    return pin.partition("+")[0]


def parse_id(value: object, role: str) -> str:
    """As `parse_pin`, but a pin gives its ID."""
    return id_in(parse_pin(value, role))


Parents = Iterable[str | Fingerprint] | str | Fingerprint


def parse_parents(parents: Parents) -> tuple[str, ...]:
    return tuple(parse_id(parent, "A parent") for parent in one_or_several(parents))
