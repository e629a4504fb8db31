"""A kind of model in one file: `TOY1`, and then float32 weights."""

import struct
from dataclasses import dataclass
from types import MappingProxyType

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.fingerprint import PARTS, Fingerprint
from tf_fingerprint_ext.kinds.kind import Kind
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.scheme import digests, hashing, weights
from tf_fingerprint_ext.scheme.digests import FileDigest

MAGIC = b"TOY1"


def write_toy(path, *values):
    path.write_bytes(MAGIC + struct.pack(f"<{len(values)}f", *values))
    return path


@dataclass(frozen=True, eq=False, kw_only=True)
class Toy(Model):
    def values(self, key):
        return self.snapshot.blocks(self.place.name, len(MAGIC))


class ToyKind(Kind):
    name, title = "toy", "a toy"
    suffixes = MappingProxyType({".toy": title})

    def find(self, tree, entry, children):
        folder, name = tree.split()
        return Place(self.name, folder, name) if entry and name.endswith(".toy") else None

    def read(self, place, snapshot):
        data = snapshot.read(place.name)
        if not data.startswith(MAGIC) or len(data) % 4:
            raise MalformedError("it is no whole toy")
        values = hashing.digest_data(data[len(MAGIC) :])
        tensors = {b"w": weights.tensor_digest(1, (len(data) // 4 - 1,), values)}
        parts = dict.fromkeys(PARTS, "00" * 32) | {"weights": weights.weights_digest(tensors).hex()}
        return Toy(
            place=place,
            snapshot=snapshot,
            fingerprint=Fingerprint(digests.model_id(parts, self.name), kind=self.name, **parts),
            files={place.name: FileDigest(len(data), hashing.digest_data(data))},
            tensors=tensors,
        )


KIND = ToyKind()
