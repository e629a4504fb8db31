"""Remembers what each load put into an object, and forgets it when that is overwritten."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.memory import tracking
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.tracking import IdentityMap
from tf_fingerprint_ext.memory.weights import Digests, Weight
from tf_fingerprint_ext.scheme.digests import TensorDigest


class RestoredWeight(NamedTuple):
    name: str
    digest: TensorDigest


@dataclass(frozen=True)
class Baseline:
    """What a load put into an object, for `verify_loaded`."""

    path: str
    fingerprint: Fingerprint | None
    tensors: Mapping[bytes, TensorDigest] = field(default_factory=dict)
    # If the weights were read after the load, each restored one by its variable.
    restored: IdentityMap[RestoredWeight] | None = None
    all_restored: Sequence[RestoredWeight] = ()  # Also those whose variables are gone since.
    faults: Sequence[Problem] = ()  # What the load got wrong that no single weight shows.

    @classmethod
    def of_weights(cls, path: str, fingerprint: Fingerprint | None, digests: Digests) -> "Baseline":
        restored: IdentityMap[RestoredWeight] = IdentityMap()
        for weight, digest in digests.items():
            restored.put(weight.variable, RestoredWeight(weight.name, digest))
        return cls(path, fingerprint, restored=restored, all_restored=restored.values())

    def digest_of(self, variable: Any) -> TensorDigest | None:
        """None if the load did not restore the variable, or did not read it."""
        if self.restored is None:
            return None
        entry = self.restored.get(variable)
        return entry.digest if entry else None

    def names_missing_from(self, weights: Iterable[Weight]) -> list[str]:
        """The names of the restored weights that are not among these."""
        if self.restored is None:
            return []
        present = {id(self.restored.get(weight.variable)) for weight in weights}
        return [entry.name for entry in self.all_restored if id(entry) not in present]


_baselines: IdentityMap[Baseline | None] = IdentityMap()


def baseline_of(loaded: object) -> Baseline | None:
    return _baselines.get(loaded)


def attach(
    root: object,
    fingerprint: Fingerprint | None,
    baseline: Baseline | None = None,
    is_whole: bool = True,
    others: Iterable[object] = (),
) -> None:
    """Notes what a load gave. The file is a parent even of a model that holds only a part of it."""
    tracking.mark_loaded(root, fingerprint, *others, is_whole=is_whole)
    _baselines.put(root, baseline if fingerprint else None)


def end_fingerprints(overwritten: Iterable[object]) -> None:
    """Of these objects and of each Keras model that holds one. A part does not know its owners."""
    overwritten_ids = {id(part) for part in overwritten}
    for root in tracking.with_a_fingerprint():
        if any(id(part) in overwritten_ids for part in _parts_of(root)):
            attach(root, None)


def _parts_of(root: object) -> list[object]:
    parts = [root]
    if held.is_keras(root):
        for layer in held.layers_in(root):
            parts.append(layer)
            parts.extend(held.own_variables(layer))
    return parts
