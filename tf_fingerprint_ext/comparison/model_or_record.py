"""One side of a comparison, which is a model of any kind or a lone record."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from tf_fingerprint_ext.errors import FingerprintMismatchError, problems_raised
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.kinds.saved_model import fingerprint_file
from tf_fingerprint_ext.kinds.saved_model.fingerprint_file import pinned_files
from tf_fingerprint_ext.models.model import Model, Quantization
from tf_fingerprint_ext.scheme import digests, weights
from tf_fingerprint_ext.scheme.digests import FileDigest, TensorDigest
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.storage.tree import Tree


@dataclass(frozen=True, eq=False)
class Side:
    fingerprint: Fingerprint
    tensors: Mapping[bytes, TensorDigest]  # Those that count as weights.
    assets: Mapping[str, FileDigest]
    files: Mapping[str, FileDigest]
    pinned: Mapping[str, FileDigest]
    model: Model | None  # None for a lone record.

    def full_fingerprint(self) -> Fingerprint:
        return self.model.full_fingerprint() if self.model else self.fingerprint

    @property
    def forms(self) -> Sequence[CanonicalForm]:
        return self.model.forms if self.model else ()

    def quantization(self, key: bytes) -> Quantization | None:
        if self.model is None or not self.model.is_conversion:
            return None
        with problems_raised(self.model.place.path):
            return self.model.quantization(key)

    @cached_property
    def names(self) -> Mapping[bytes, str]:
        """What the user calls each tensor, where the model says."""
        return self.model.tensor_names() if self.model else {}

    @cached_property
    def computes_with(self) -> frozenset[bytes]:
        """The keys of the tensors that the model's outputs may depend on."""
        return frozenset(self.model.computes_with() if self.model else ())


def values(model: Model, key: bytes) -> Iterator[bytes]:
    with problems_raised(model.place.path):
        yield from model.values(key)


def asset_blocks(model: Model, name: str) -> Iterator[bytes]:
    with problems_raised(model.place.path):
        yield from model.asset_blocks(name)


def read_side(path: PathLike) -> Side:
    if lone := fingerprint_file.record_file(path):
        return _lone_record(*lone)
    place = locate(path)
    if not place.name:
        names = [name for name in place.tree.children("") if not layout.is_clutter(name)]
        if names == [layout.RECORD]:
            return _lone_record(place.tree, layout.RECORD)
    return side_of(read_model(place))


def side_of(model: Model) -> Side:
    tensors = weights.weights(model.tensors)
    return Side(model.fingerprint, tensors, model.assets, model.files, model.pinned, model)


def _lone_record(folder: Tree, name: str) -> Side:
    record = fingerprint_file.require_record(folder, name)
    if record.fingerprint.id is None:
        problem = dataclasses.replace(fingerprint_file.ONLY_NATIVE, file=name)
        raise FingerprintMismatchError(folder.path, [problem])
    tensors, assets = weights.weights(record.tensors), digests.assets(record.files)
    return Side(record.fingerprint, tensors, assets, record.files, pinned_files(record), None)
