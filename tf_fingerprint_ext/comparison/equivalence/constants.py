"""Gives a constant the digest that the same tensor has in a checkpoint."""

import math
import struct
from array import array
from collections.abc import Iterator, Sequence

from tf_fingerprint_ext.formats import dtypes, pieces, saved_model, wire
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import content
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.scheme.encoding import digest
from tf_fingerprint_ext.support import limits

# For each dtype: the field that lists its values, and how many numbers make one element.
_FIELDS = {
    "float32": ("float_val", 1),
    "float64": ("double_val", 1),
    "float16": ("half_val", 1),
    "bfloat16": ("half_val", 1),
    "complex64": ("scomplex_val", 2),
    "complex128": ("dcomplex_val", 2),
    "int64": ("int64_val", 1),
    "uint32": ("uint32_val", 1),
    "uint64": ("uint64_val", 1),
    "bool": ("bool_val", 1),
    **dict.fromkeys(("int32", "int16", "int8", "uint16", "uint8"), ("int_val", 1)),
}
_FORMATS = {1: "B", 2: "H", 4: "I", 8: "Q"}
_BLOCK_ELEMENTS = 2**16
_STRING_COST = 1024  # Repeating a string takes about as long as hashing so many bytes.


class Constants:
    """Digests the constants of one model. A constant may repeat its last value to any size."""

    def __init__(self) -> None:
        self._repeats_left = limits.PROOF_REPEATED_BYTES

    def digest(self, tensor: view.TensorProto) -> TensorDigest:
        shape = saved_model.dims(tensor.tensor_shape)
        values = None
        is_plain = not (wire.has_unknown(tensor) or tensor.version_number)
        if (
            is_plain
            and shape is not None
            and len(shape) <= limits.RANK
            and min(shape, default=0) >= 0
        ):
            values = self._values(tensor, math.prod(shape))
        if shape is None or values is None:  # It then equals only what is spelled the same.
            return TensorDigest(
                tensor.dtype, shape or (), digest("constant", tensor.SerializeToString())
            )
        return TensorDigest(tensor.dtype, shape, digest("tensor", tensor.dtype, shape, 0, values))

    def strings(self, tensor: view.TensorProto, count: int) -> list[bytes] | None:
        listed = tensor.string_val[:]
        last, missing = listed[-1] if listed else b"", count - len(listed)
        if tensor.tensor_content or not self._may_repeat(missing * (len(last) + _STRING_COST)):
            return None
        return listed + [last] * missing

    def _may_repeat(self, size: int) -> bool:
        if not 0 <= size <= self._repeats_left:
            return False
        self._repeats_left -= size
        return True

    def _values(self, tensor: view.TensorProto, count: int) -> bytes | None:
        raw, size = tensor.tensor_content, dtypes.item_size(tensor.dtype)
        if raw:
            return content.digest_data(raw) if size and len(raw) == count * size else None
        if tensor.dtype == dtypes.STRING:
            strings = self.strings(tensor, count)
            return None if strings is None else content.digest_stream(_stored(strings))
        if size is None or dtypes.name(tensor.dtype) not in _FIELDS:
            return None
        field, parts = _FIELDS[dtypes.name(tensor.dtype)]
        numbers, mask = getattr(tensor, field), 2 ** (8 * size // parts) - 1
        listed = struct.pack(
            f"<{len(numbers)}{_FORMATS[size // parts]}", *[n & mask for n in numbers]
        )
        missing = count * size - len(listed)
        if missing % size or not self._may_repeat(missing):
            return None
        return content.digest_stream(_padded(listed, size, missing // size))


def _padded(listed: bytes, size: int, repeats: int) -> Iterator[bytes]:
    yield listed
    last = listed[-size:] or bytes(size)
    for done in range(0, repeats, _BLOCK_ELEMENTS):
        yield last * min(_BLOCK_ELEMENTS, repeats - done)


def _stored(strings: Sequence[bytes]) -> Iterator[bytes]:
    yield b"".join([wire.varint(len(string)) for string in strings])
    yield pieces.stored_crc(pieces.lengths_crc(array("Q", map(len, strings)), "<"), "<")
    yield b"".join(strings)
