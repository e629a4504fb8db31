"""What a kind of model must say about itself. Everything above the kinds goes by this alone."""

import abc
import enum
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Literal, NamedTuple

from tf_fingerprint_ext.errors import FingerprintError, Problem
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.models.records import Basis, Findings, ParentsOf, Record, Recorded
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree
from tf_fingerprint_ext.text import printable

_PIN_IT = "Check it against an approved list, or against its fingerprint with `--expect`."


class Precedence(enum.IntEnum):
    """An archive with several models stands for those that come first here."""

    MODEL = 0
    CHECKPOINT = 1  # Training leaves checkpoints beside the model that it exports.
    DERIVED = 2  # A conversion of a model, or an adapter for it.


# A "place" is known to be a model's. A "model" is named as one. An "unknown" is a model only if its
# first bytes say so. A "maybe" has a name that both models and other files go by.
OpenedAs = Literal["place", "model", "maybe", "unknown", "archive"]


class ModelCandidate(NamedTuple):
    """A name in a folder that is, or may be, a model."""

    name: str  # As in `Place`.
    what: str  # For the user.
    own: Collection[str] = ()  # The names in the folder that are no models by themselves.
    candidates: tuple[str, ...] | None = None  # As in `Place`.
    opened_as: OpenedAs | None = "place"  # None if we cannot read it.
    kind: str = ""  # Of a "place", or the one that a "model" or a "maybe" is named as.


class Kind(abc.ABC):
    """The defaults suit a model that is one file and holds no record.

    Every path is shown to `find`, so a kind imports its readers only once it has to read.
    """

    name: str
    title: str  # With its article.
    suffixes: Mapping[str, str] = MappingProxyType({})  # What a scan calls the files that it opens.

    @abc.abstractmethod
    def find(self, tree: Tree, entry: Entry | None, children: Listing) -> Place | None:
        """The model at a path, given what is there and what that holds if it is a folder."""

    def find_candidates(self, folder: Tree, children: Listing) -> Iterable[ModelCandidate]:
        """The models in a folder that a suffix does not show. The sizes of files may be unknown."""
        return ()

    def may_own(self, name: str, head: bytes) -> bool:
        """Whether a file without one of the suffixes may be a model's, by name or first bytes."""
        return False

    def is_whole(self, place: Place) -> bool:
        """False for what `find` gave, but what is only other data in the same format."""
        return True

    def precedence(self, place: Place) -> Precedence:
        return Precedence.MODEL

    def list_files(self, place: Place) -> Listing:
        entry = place.tree.entry(place.name)
        return {place.name: entry} if entry else {}

    def needs(self, name: str, entry: Entry) -> bool:
        """Whether a listed file has to be there for the model to be checked and loaded."""
        return True

    def loader_reads(self, name: str, entry: Entry) -> bool:
        """Whether a listed file can matter to a loader, although `read` did not hash it."""
        return True

    @abc.abstractmethod
    def read(self, place: Place, snapshot: Snapshot) -> Model:
        """Raises FingerprintMismatchError, ProblemError or MalformedError for a damaged model."""

    def lack_of_record(self, place: Place) -> Problem:
        cause = f"is {self.title}, which cannot hold a record"
        return Problem(place.name or ".", "no-fingerprint", cause, _PIN_IT)

    def read_record(self, place: Place, snapshot: Snapshot | None = None) -> Record | None:
        """Raises ProblemError if there is one that cannot be used."""
        return None

    def write_record(
        self, place: Place, force: bool, parents_of: ParentsOf, is_fresh: bool = False
    ) -> Recorded:
        """`is_fresh` says that TensorFlow has just hashed these files, so we need not."""
        pin = self.read(place, Snapshot(place.tree, self.list_files(place))).fingerprint.pin
        raise FingerprintError(
            f"{printable(place.path)} {self.lack_of_record(place).cause}. Keep its fingerprint "
            f"elsewhere, and check it with `--expect {pin}`."
        )

    def inspect(
        self, place: Place, snapshot: Snapshot, trust_record: bool, for_load: bool
    ) -> Findings:
        """Compares the files with the record.

        With `trust_record`, a record whose files all match may give the ID. With `for_load`, files
        that no loader reads are not read, and a change to one is no problem.
        """
        findings = Findings.of(self.read(place, snapshot))
        return replace(findings, basis=Basis.NO_ROOM, lack=self.lack_of_record(place))

    def entry_files(self, place: Place) -> list[str]:
        """The files by which loaders find the model, in the order in which they may appear."""
        return [place.name]
