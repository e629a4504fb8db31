"""What every kind of model has in common: where it is, what it holds, and how it is read."""

import abc
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.scheme.digests import FileDigest, Role, TensorDigest
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree


@dataclass(frozen=True)
class Place:
    """Where a model is. Keep it while its files are in use: an archive's go when it does."""

    kind: str
    tree: Tree
    name: str = ""  # A file or a checkpoint's prefix in the tree; "" if the tree is the model.

    @property
    def path(self) -> str:
        return self.tree.at(self.name).path if self.name else self.tree.path


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(abc.ABC):
    """One reading of a model. Each kind has a subclass."""

    place: Place
    snapshot: Snapshot
    fingerprint: Fingerprint  # Without TensorFlow's hashes, which `full_fingerprint` adds.
    files: Mapping[str, FileDigest]
    tensors: Mapping[bytes, TensorDigest]
    assets: Mapping[str, FileDigest] = field(default_factory=dict)
    pinned: Mapping[str, FileDigest] = field(default_factory=dict)  # Only the pin covers these.
    big_endian: bool = False  # Of what `values` yields.

    @abc.abstractmethod
    def values(self, key: bytes) -> Iterator[bytes]:
        """A tensor's bytes in row-major order, in blocks of whole elements."""

    @abc.abstractmethod
    def effects(self) -> list[Effect]:
        """The ways in which the model reaches outside itself."""

    @abc.abstractmethod
    def notes(self) -> list[str]:
        """What the ID does not cover in this model, and why it may differ at the next save."""

    def computes_with(self) -> Collection[bytes]:
        """The keys of the weights that outputs depend on."""
        return [key for key, tensor in self.tensors.items() if tensor.role is Role.WEIGHT]

    def full_fingerprint(self) -> Fingerprint:
        return self.fingerprint

    def alternatives(self) -> list[Fingerprint]:
        """The fingerprints that the model had before files that mean nothing were added."""
        return []


@dataclass(frozen=True)
class Kind:
    """A row of the table of kinds."""

    name: str
    # Given a path, what is there, and what it holds if it is a folder: the model there, if any.
    find: Callable[[Tree, Entry | None, Listing], Place | None]
    list_files: Callable[[Place], Listing]
    # Raises FingerprintMismatchError or ProblemError for a model that is damaged.
    read: Callable[[Place, Snapshot], Model]
    # Whether a listed file can matter to a loader, although `read` did not hash it.
    loader_reads: Callable[[str, Entry], bool] = lambda name, entry: True
