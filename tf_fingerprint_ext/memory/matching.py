"""Finds each weight in memory among a file's tensors by its value, also where it was converted."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.weights import Weight
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.scheme.digests import TensorDigest

_CASTABLE = ("float16", "float32", "float64", "bfloat16", "int", "uint8", "uint16", "uint32")


class TensorMatcher:
    """A file's tensors, of which each can be matched with one weight."""

    def __init__(self, tensors: Mapping[bytes, TensorDigest]) -> None:
        self.tensors = tensors
        self._matched: set[bytes] = set()
        self._keys_by_digest: dict[bytes, list[bytes]] = defaultdict(list)
        self._cast_digests: dict[tuple[bytes, int], bytes] = {}
        for key, tensor in tensors.items():
            self._keys_by_digest[tensor.digest].append(key)

    def holds(self, digest: TensorDigest) -> bool:
        return digest.digest in self._keys_by_digest

    def match_key(self, key: bytes) -> None:
        self._matched.add(key)

    def match(self, digest: TensorDigest) -> bool:
        """Uses up a tensor of this value. Returns False if none is left."""
        keys = self._keys_by_digest.get(digest.digest, [])
        while keys:
            key = keys.pop()
            if key not in self._matched:
                self._matched.add(key)
                return True
        return False

    def unmatched(self, keys: Iterable[bytes]) -> list[bytes]:
        """A tensor that equals a matched one is a copy, as that of a shared layer is."""
        matched = {self.tensors[key].digest for key in self._matched}
        return [key for key in keys if self.tensors[key].digest not in matched]

    def casts_to(self, stored: Model, key: bytes, digest: TensorDigest) -> bool:
        """Whether the weight is this tensor in another dtype or byte order."""
        tensor = self.tensors[key]
        if tensor.shape != digest.shape:
            return False
        if not _is_castable(tensor.dtype) or not _is_castable(digest.dtype):
            return False
        if tensor.dtype == digest.dtype and not stored.big_endian:
            return False
        if (key, digest.dtype) not in self._cast_digests:
            self._cast_digests[key, digest.dtype] = _cast_digest(stored, key, digest.dtype)
        return self._cast_digests[key, digest.dtype] == digest.digest

    def match_cast(self, stored: Model, digest: TensorDigest) -> bool:
        for key in self.tensors:
            if key not in self._matched and self.casts_to(stored, key, digest):
                self._matched.add(key)
                return True
        return False

    def match_lora(self, weights: list[Weight]) -> list[Weight]:
        """Those that LoRA explains: Keras merges an adapter into its kernel when it saves."""
        layers = {id(w.layer): w.layer for w in weights if getattr(w.layer, "lora_enabled", False)}
        merged_layers: set[int] = set()
        idle_factors: set[int] = set()
        for layer in layers.values():
            if self._match_merged(layer):
                merged_layers.add(id(layer))
            idle_factors.update(id(factor) for factor in _idle_factors(layer))
        return [
            w for w in weights if id(w.layer) in merged_layers or id(w.variable) in idle_factors
        ]

    def _match_merged(self, layer: Any) -> bool:
        digests = [held.array_digest(array) for array in held.arrays_saved_by(layer)]
        if not digests or not all(self.holds(digest) for digest in digests):
            return False
        for digest in digests:
            self.match(digest)
        return True


def _is_castable(dtype: int) -> bool:
    return dtypes.name(dtype).startswith(_CASTABLE)


def _cast_digest(stored: Model, key: bytes, dtype: int) -> bytes:
    import numpy

    from tf_fingerprint_ext.models import decoding

    tensor = stored.tensors[key]
    values = decoding.decode(b"".join(stored.values(key)), tensor.dtype, stored.big_endian)
    with numpy.errstate(all="ignore"):  # Keras and TensorFlow register the name bfloat16.
        cast = values.astype(dtypes.name(dtype)).reshape(tensor.shape)
    return held.array_digest(cast).digest


def _idle_factors(layer: Any) -> list[Any]:
    """Its adapter's factors, if one of them is zero, as after a load. They then add nothing."""
    factors = [variable for variable in held.own_variables(layer) if held.is_lora_factor(variable)]
    for factor in factors:
        value = held.value_of(factor)
        if value is not None and not value.any():
            return factors
    return []
