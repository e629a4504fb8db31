"""Digests of shards and tensors, and the `weights` part."""

import itertools
import math
from collections.abc import Mapping

from tf_fingerprint_ext.errors import MalformedError, ProblemError
from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.formats.bundle import Bundle, Piece, Tensor
from tf_fingerprint_ext.formats.slices import SlicedTensor
from tf_fingerprint_ext.scheme import content
from tf_fingerprint_ext.scheme.content import Span
from tf_fingerprint_ext.scheme.digests import Role, TensorDigest
from tf_fingerprint_ext.scheme.encoding import digest
from tf_fingerprint_ext.storage.local import Folder
from tf_fingerprint_ext.support.text import quoted


def shard_spans(name: str, size: int, pieces: list[Piece]) -> list[Span]:
    """Cuts a shard into its stored extents and the gaps between, so each byte is hashed once."""
    edges = sorted({0, size}.union(*((p.offset, p.offset + p.size) for p in pieces)))
    return [Span(name, start, end - start) for start, end in itertools.pairwise(edges)]


def shard_digest(span_digests: list[bytes]) -> bytes:
    return digest("shard", b"".join(span_digests))


def tensor_digest(
    folder: Folder, bundle: Bundle, key: bytes, extents: Mapping[Span, bytes]
) -> TensorDigest:
    """`extents` has the digests of the shards' spans; only a sliced tensor is read again."""
    tensor = bundle.tensors[key]
    first = tensor.pieces[0]
    if len(tensor.pieces) > 1:
        values = _sliced_values(folder, key, tensor)
    elif first.size:
        values = extents[Span(first.shard, first.offset, first.size)]
    else:
        values = content.digest_data(b"")
    whole = digest("tensor", tensor.dtype, tensor.shape, bundle.big_endian, values)
    return TensorDigest(tensor.dtype, tensor.shape, whole)


def _sliced_values(folder: Folder, key: bytes, tensor: Tensor) -> bytes:
    sliced = SlicedTensor(folder, tensor)
    item_size = dtypes.item_size(tensor.dtype)
    if item_size:
        return content.digest_sliced(sliced, math.prod(tensor.shape) * item_size)
    try:
        return content.digest_stream(sliced.string_blocks())
    except MalformedError as error:
        cause = MalformedError(f"in a slice of tensor {quoted(key)}, {error}")
        raise ProblemError(cause.problem(tensor.pieces[0].shard)) from error


def weights(tensors: Mapping[bytes, TensorDigest]) -> dict[bytes, TensorDigest]:
    """What counts as the model's weights: no object graph, and no value for an unused seed."""
    return {
        key: tensor._replace(digest=b"") if tensor.role is Role.UNUSED_SEED else tensor
        for key, tensor in sorted(tensors.items())
        if tensor.role is not Role.OBJECT_GRAPH
    }


def weights_digest(tensors: Mapping[bytes, TensorDigest]) -> bytes:
    return digest("weights", [(k, t.dtype, t.shape, t.digest) for k, t in weights(tensors).items()])
