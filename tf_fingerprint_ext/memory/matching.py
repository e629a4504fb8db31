"""Finds each weight in memory among a file's tensors by its value, also where it was converted."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.weights import Weight
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.scheme.digests import TensorDigest

Digests = Mapping[Weight, TensorDigest]
_CASTABLE = ("float16", "float32", "float64", "bfloat16", "int", "uint8", "uint16", "uint32")


class TensorMatcher:
    """A file's tensors, of which each can account for one weight."""

    def __init__(self, tensors: Mapping[bytes, TensorDigest]) -> None:
        self.tensors = tensors
        self._claimed: set[bytes] = set()
        self._keys: dict[bytes, list[bytes]] = defaultdict(list)
        self._casts: dict[tuple[bytes, int], bytes] = {}
        for key, tensor in tensors.items():
            self._keys[tensor.digest].append(key)

    def holds(self, digest: TensorDigest) -> bool:
        return digest.digest in self._keys

    def match_key(self, key: bytes) -> None:
        self._claimed.add(key)

    def claim(self, digest: TensorDigest) -> bool:
        keys = self._keys.get(digest.digest, [])
        while keys and keys[-1] in self._claimed:
            keys.pop()
        if keys:
            self._claimed.add(keys[-1])
        return bool(keys)

    def match_all(self, weights: Iterable[Weight], digests: Digests) -> list[Weight]:
        """Returns the weights that found no tensor."""
        return [weight for weight in weights if not self.claim(digests[weight])]

    def unmatched(self, keys: Iterable[bytes]) -> list[bytes]:
        """A tensor that equals a claimed one is a copy, as that of a shared layer is."""
        taken = {self.tensors[key].digest for key in self._claimed}
        return [key for key in keys if self.tensors[key].digest not in taken]

    def casts_to(self, stored: Model, key: bytes, digest: TensorDigest) -> bool:
        """Whether the weight is this tensor in another dtype or byte order."""
        import numpy

        tensor = self.tensors[key]
        names = dtypes.name(tensor.dtype), dtypes.name(digest.dtype)
        if tensor.shape != digest.shape or not all(name.startswith(_CASTABLE) for name in names):
            return False
        if tensor.dtype == digest.dtype and not stored.big_endian:
            return False
        if (key, digest.dtype) not in self._casts:
            source = numpy.dtype(names[0])  # Keras and TensorFlow register bfloat16.
            values = numpy.frombuffer(b"".join(stored.values(key)), source)
            values = values.byteswap() if stored.big_endian else values
            with numpy.errstate(all="ignore"):
                cast = values.astype(names[1]).reshape(tensor.shape)
            self._casts[key, digest.dtype] = held.array_digest(cast).digest
        return self._casts[key, digest.dtype] == digest.digest

    def match_cast(self, stored: Model, digest: TensorDigest) -> bool:
        for key in self.tensors:
            if key not in self._claimed and self.casts_to(stored, key, digest):
                self._claimed.add(key)
                return True
        return False

    def without_adapted(self, weights: list[Weight]) -> list[Weight]:
        """Drops what LoRA accounts for: Keras merges an adapter into its kernel when it saves."""
        layers = {id(w.layer): w.layer for w in weights if getattr(w.layer, "lora_enabled", False)}
        merged = {number for number, layer in layers.items() if self._claim_merged(layer)}
        idle = {id(factor) for layer in layers.values() for factor in _idle_adapter(layer)}
        return [w for w in weights if id(w.layer) not in merged and id(w.variable) not in idle]

    def _claim_merged(self, layer: Any) -> bool:
        import numpy

        written: dict[str, Any] = {}
        layer.save_own_variables(written)
        arrays = (v.numpy() if hasattr(v, "numpy") else v for v in written.values())
        digests = [held.array_digest(numpy.asarray(array)) for array in arrays]
        if not digests or not all(map(self.holds, digests)):
            return False
        for digest in digests:
            self.claim(digest)
        return True


def _idle_adapter(layer: Any) -> list[Any]:
    """Its factors, if one of them is zero, as after a load. They then add nothing."""
    factors = [v for v in held.own_variables(layer) if v.name.startswith("lora_")]
    values = (held.value_of(factor) for factor in factors)
    return factors if any(value is not None and not value.any() for value in values) else []
