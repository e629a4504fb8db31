"""Digests of shards and tensors, and the `weights` part."""

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING

from tf_fingerprint_ext.scheme.digests import Role, TensorDigest
from tf_fingerprint_ext.scheme.encoding import digest
from tf_fingerprint_ext.scheme.hashing import Span

if TYPE_CHECKING:  # It imports protobuf, which a TFLite file does not need.
    from tf_fingerprint_ext.formats.bundle import Piece


def shard_spans(name: str, size: int, pieces: "list[Piece]") -> list[Span]:
    """Cuts a shard into its stored extents and the gaps between, so each byte is hashed once."""
    edges = sorted({0, size}.union(*((p.offset, p.offset + p.size) for p in pieces)))
    return [Span(name, start, end - start) for start, end in itertools.pairwise(edges)]


def shard_digest(span_digests: list[bytes]) -> bytes:
    return digest("shard", b"".join(span_digests))


def tensor_digest(
    dtype: int, shape: tuple[int, ...], values: bytes, big_endian: bool = False
) -> TensorDigest:
    """`values` is the content digest of the tensor as TensorFlow stores it whole."""
    return TensorDigest(dtype, shape, digest("tensor", dtype, shape, big_endian, values))


def weights(tensors: Mapping[bytes, TensorDigest]) -> dict[bytes, TensorDigest]:
    """What counts as the model's weights: no object graph, and no value for an unused seed."""
    return {
        key: tensor._replace(digest=b"") if tensor.role is Role.UNUSED_SEED else tensor
        for key, tensor in sorted(tensors.items())
        if tensor.role is not Role.OBJECT_GRAPH
    }


def weights_digest(tensors: Mapping[bytes, TensorDigest]) -> bytes:
    return digest("weights", [(k, t.dtype, t.shape, t.digest) for k, t in weights(tensors).items()])
