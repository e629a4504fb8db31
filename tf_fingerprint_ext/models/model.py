"""What every kind of model has in common: where it is, and what it holds."""

import abc
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.graph.ops import FILE_READ
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.scheme.digests import FileDigest, Role, TensorDigest
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Tree
from tf_fingerprint_ext.text import shape_text

_MOST_VERSION_CHARACTERS = 40


@dataclass(frozen=True)
class TensorSpec:
    """An input or an output."""

    name: str
    dtype: str | None  # None if the model does not say.
    shape: tuple[int | None, ...] | None  # None stands for an unknown size, or an unknown rank.

    def __str__(self) -> str:
        if self.dtype is None and self.shape is None:
            return self.name
        dims = None if self.shape is None else (-1 if size is None else size for size in self.shape)
        return f"{self.name}: {self.dtype or ''}{shape_text(dims)}"


@dataclass(frozen=True)
class Summary:
    parameters: int | None  # None if the weights are compiled into an op.
    library: str | None = None  # The one that wrote the model, if the model says.
    version: str | None = None
    inputs: tuple[TensorSpec, ...] = ()
    outputs: tuple[TensorSpec, ...] = ()
    weights_only: bool = False
    # The inputs whose made-up names leave this model's ID alone, but not that of its export.
    generated_inputs: tuple[str, ...] = ()

    @property
    def writer(self) -> str:
        """The library and its version. A file can claim any text for that."""
        version = (self.version or "")[:_MOST_VERSION_CHARACTERS]
        return f"{self.library or ''} {version}".strip()

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


if TYPE_CHECKING:  # Start-up time counts, and most kinds have no graph.
    from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm


@dataclass(frozen=True)
class Place:
    """Where a model is. Keep it while its files are in use: an archive's go when it does."""

    kind: str
    tree: Tree
    name: str = ""  # A file or a checkpoint's prefix in the tree; "" if the tree is the model.
    # The names in the tree that may be its files, if a scan has listed them already.
    candidates: tuple[str, ...] | None = field(default=None, compare=False)
    # The folder or archive that was given for it, if that is more than the model itself.
    found_in: Tree | None = field(default=None, compare=False)

    @property
    def path(self) -> str:
        return self.tree.at(self.name).path if self.name else self.tree.path


@dataclass(frozen=True)
class Quantization:
    """A stored number stands for `(number - zero point) * scale`.

    There is one scale, or one for each index of `axis`, or one for each `block` numbers in a row.
    There are none if the numbers are quantized in another way, and so cannot be read.
    """

    scales: Sequence[float]
    zero_points: Sequence[int]
    axis: int = 0
    block: int = 0


@dataclass(frozen=True)
class Item:
    """An op, an input or another piece of a model, in words that a rebuild keeps."""

    part: str  # Of the ID.
    name: str
    settings: Mapping[str, str]
    links: Mapping[str, str] = field(default_factory=dict)  # These name other items.
    group: str = ""  # Items of a group are paired in order. Without one, they are paired by name.
    is_required: bool = False  # Whether adding it breaks callers.
    is_minor: bool = False  # Whether it comes and goes with another item.

    def __str__(self) -> str:
        facts = (f"{name} {text}" for name, text in {**self.settings, **self.links}.items())
        return f"{self.name}: {'; '.join(facts)}".removesuffix(": ")


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(abc.ABC):
    """One reading of a model. Each kind has a subclass."""

    states_outputs: ClassVar[bool] = False  # Whether `signatures` has the shapes of its outputs.
    is_conversion: ClassVar[bool] = False  # Whether a converter may have reshaped its weights.
    assets_hold_weights: ClassVar[bool] = False

    place: Place
    snapshot: Snapshot
    fingerprint: Fingerprint  # Without TensorFlow's hashes, which `full_fingerprint` adds.
    files: Mapping[str, FileDigest]
    tensors: Mapping[bytes, TensorDigest]
    assets: Mapping[str, FileDigest] = field(default_factory=dict)
    pinned: Mapping[str, FileDigest] = field(default_factory=dict)  # Only the pin covers these.
    parts: "Sequence[Model]" = ()  # Those of the pinned files that hold weights, such as a head.
    big_endian: bool = False  # Of what `values` yields.
    forms: "Sequence[CanonicalForm]" = ()  # Its TensorFlow graphs.

    @abc.abstractmethod
    def values(self, key: bytes) -> Iterator[bytes]:
        """A tensor's bytes in row-major order, in blocks of whole elements."""

    def asset_blocks(self, name: str) -> Iterator[bytes]:
        return self.snapshot.blocks(name)

    def tensor_names(self) -> Mapping[bytes, str]:
        """What the user calls each tensor, where the model says more than its key."""
        return {}

    def summary(self) -> Summary:
        """It reads no tensor."""
        return Summary(sum(math.prod(self.tensors[key].shape) for key in self.computes_with()))

    def details(self) -> Iterable[str]:
        """One line for each layer or op, in an order and words that a rebuild keeps."""
        return map(str, self.outline())

    def outline(self) -> Iterable[Item]:
        """What `diff` compares, for a kind that has no graph or config of TensorFlow's."""
        return ()

    def quantization(self, key: bytes) -> Quantization | None:
        return None

    def biases(self) -> Mapping[bytes, bytes]:
        """For the key of each kernel of a converted model, that of the bias which its op adds."""
        return {}

    def settings(self) -> object:
        """The values, as JSON has them, from which a library rebuilds the model."""
        return None

    def objects_less_optimizer(self) -> object:
        """It is equal for two models whose `objects` differ only in their optimizers."""
        return self.fingerprint.objects

    def effects(self) -> list[Effect]:
        """The ways in which the model reaches outside itself."""
        return []

    def unseen_effects(self) -> Collection[str]:
        """The kinds of effect that it may have besides, in a program that we do not read."""
        return ()

    def outside_reads(self, by_keras: bool = True) -> list[Effect]:
        """The reads of a file that the model names itself, and that is none of its own.

        Without `by_keras`, the loader is one that ignores the Keras metadata in a SavedModel.
        """
        return [effect for effect in self.effects() if effect.kind == FILE_READ]

    def stored_code(self) -> list[Effect]:
        """The Python code that the model holds, or picks by name, and that running it would run."""
        return []

    def faults(self) -> list[Problem]:
        """What shows that the model cannot work, although each of its files could be read."""
        return []

    def notes(self) -> list[str]:
        """What the ID does not cover in this model, and why it may differ at the next save."""
        return []

    def computes_with(self) -> Collection[bytes]:
        """The keys of the weights that outputs depend on."""
        return [key for key, tensor in self.tensors.items() if tensor.role is Role.WEIGHT]

    def full_fingerprint(self) -> Fingerprint:
        return self.fingerprint

    def alternatives(self) -> list[Fingerprint]:
        """The fingerprints that the model had before files that mean nothing were added."""
        return []
