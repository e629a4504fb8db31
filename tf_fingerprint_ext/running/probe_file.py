"""Reads and writes a probe. `docs/format-probe.md` defines the format, which is frozen."""

import io
import itertools
import json
import math
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tf_fingerprint_ext.errors import FingerprintError, LimitError, UsageError
from tf_fingerprint_ext.fingerprint import id_in, is_id
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.running.runner import Batch, row_count
from tf_fingerprint_ext.storage.paths import PathLike, file_at, path_text, read_whole
from tf_fingerprint_ext.text import printable, quoted

SUFFIX = ".npz"
PROBE_BYTES = 2**28  # Of the file, and again of its members once they are expanded.
PROBE_MEMBERS = 20_000
PROBE_HEADER_BYTES = 2**20
PROBE_STRINGS = 2**22
_FORMAT, _VERSION, _HEADER = "tf-fingerprint-probe", 1, "probe"
_LENGTHS = ".lengths"
_SIDES = ("inputs", "outputs")
_DTYPES = ("b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16")


@dataclass(frozen=True, eq=False)
class Probe:
    """Inputs, and the outputs that one model gave for them."""

    inputs: Sequence[Batch]
    outputs: Sequence[Batch]
    pin: str | None  # None for a model in memory.
    libraries: Mapping[str, str]
    signature: str | None
    tolerance: float
    generated: bool
    path: str = ""  # Of the file that it was read from.

    @property
    def rows(self) -> list[int]:
        """Of each batch. A call whose inputs share no first axis is one row."""
        return [row_count(batch) or 1 for batch in self.inputs]


def is_probe_name(path: PathLike) -> bool:
    return path_text(path).lower().endswith(SUFFIX)


def require_writable(path: PathLike) -> None:
    """A probe replaces only a probe, since `--inputs` and weights can be .npz files too."""
    shown = printable(path_text(path))
    if not is_probe_name(path):
        raise UsageError(f"The name of a probe ends in {SUFFIX}, and {shown} does not. Change it.")
    folder, name = file_at(path)
    if folder.entry(name) is not None:
        try:
            read_probe(path)
        except UsageError:
            raise UsageError(
                f"{shown} exists and is no probe that this release can read, so it was not "
                "replaced. Remove it, or choose another name."
            ) from None


def write_probe(probe: Probe, path: PathLike) -> None:
    header = {
        "format": _FORMAT,
        "version": _VERSION,
        "pin": probe.pin,
        "libraries": dict(probe.libraries),
        "signature": probe.signature,
        "tolerance": probe.tolerance,
        "generated": probe.generated,
        "batches": len(probe.inputs),
        "inputs": list(probe.inputs[0]),
        "outputs": list(probe.outputs[0]),
    }
    arrays: dict[str, Any] = {_HEADER: np.frombuffer(json.dumps(header).encode(), np.uint8)}
    for side, batches in zip(_SIDES, (probe.inputs, probe.outputs), strict=True):
        for number, batch in enumerate(batches):
            for index, name in enumerate(batches[0]):
                arrays.update(_stored(f"{side}/{number}/{index}", batch[name]))
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    try:
        _check_limit(buffer.tell(), PROBE_BYTES, "its size in bytes")
        _parse(buffer.getvalue(), "")  # So that nothing is written that a reader would refuse.
    except (LimitError, ValueError) as error:
        raise UsageError(
            f"The probe {printable(path_text(path))} was not written: {error}. Give fewer inputs."
        ) from None
    folder, name = file_at(path, through_link=True)
    folder.write(name, [buffer.getbuffer()])


def _stored(key: str, array: Array) -> Iterator[tuple[str, Array]]:
    """numpy's own strings would drop the zero bytes at their end."""
    if array.dtype == object:
        yield key, np.frombuffer(b"".join(array.flat), np.uint8)
        yield key + _LENGTHS, np.array([len(s) for s in array.flat], "<i8").reshape(array.shape)
    else:
        yield key, array.astype(array.dtype.newbyteorder("<"), order="C", copy=False)


def read_probe(path: PathLike) -> Probe:
    """Reads and checks a whole probe, without TensorFlow.

    Raises:
        UsageError: there is no such file, or it is damaged, too large or no probe.
    """
    text = path_text(path)
    remedy = "A probe is the .npz file that `tf-fingerprint probe MODEL FILE` writes."
    try:
        data = read_whole(path, PROBE_BYTES)
        if data is None:
            raise UsageError(f"There is no probe at {printable(text)}. {remedy}")
        return _parse(data, text)
    except LimitError as error:
        cause = str(error)
    except (FingerprintError, MemoryError):
        raise
    except Exception as error:  # zipfile, zlib, json and numpy have no common base for damage.
        cause = str(error).rstrip(".") or type(error).__name__
    raise UsageError(printable(f"{text} is not a usable probe: {cause}. {remedy}"))


def _check_limit(amount: int, most: int, what: str) -> None:
    if amount > most:
        raise LimitError(what, most)


def _parse(data: bytes, path: str) -> Probe:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        _check_limit(len(members), PROBE_MEMBERS, "its number of members")
        expanded = sum(member.file_size for member in members)
        _check_limit(expanded, PROBE_BYTES, "the size in bytes to which it expands")
        unread = {member.filename: member for member in members}
        if len(unread) < len(members):
            raise ValueError("two of its members have one name")
        strings = 0

        def take(key: str) -> Array:
            member = unread.pop(f"{key}.npy", None)
            if member is None:
                raise ValueError(f"it has no array {quoted(key)}")
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError(f"{quoted(key)} is compressed in an unknown way")
            with archive.open(member) as file:
                return _array(file.read(member.file_size), key)

        def tensor(key: str) -> Array:
            nonlocal strings
            if f"{key}{_LENGTHS}.npy" not in unread:
                return take(key)
            lengths = take(key + _LENGTHS)
            _check_limit(strings := strings + lengths.size, PROBE_STRINGS, "its number of strings")
            return _strings(take(key), lengths, key)

        header = _header(take(_HEADER), path)
        inputs, outputs = (
            [
                {name: tensor(f"{side}/{number}/{i}") for i, name in enumerate(header[side])}
                for number in range(header["batches"])
            ]
            for side in _SIDES
        )
    # A lowered count in the header would otherwise leave batches unchecked.
    if stray := [name for name in unread if name.startswith(("inputs/", "outputs/"))]:
        raise ValueError(f"its header does not list {quoted(stray[0])}")
    for batches in (inputs, outputs):
        if len({tuple(array.dtype for array in batch.values()) for batch in batches}) > 1:
            raise ValueError("a tensor's dtype differs between batches")
    fields = (header[key] for key in ("pin", "libraries", "signature", "tolerance", "generated"))
    pin, libraries, signature, tolerance, generated = fields
    return Probe(inputs, outputs, pin, libraries, signature, tolerance, generated, path)


def _array(data: bytes, key: str) -> Array:
    """`np.load` would allocate whatever the array's header claims."""
    file = io.BytesIO(data)
    if np.lib.format.read_magic(file) != (1, 0):
        raise ValueError(f"{quoted(key)} is not in version 1.0 of the .npy format")
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
    if is_fortran or dtype.str[0] == ">" or dtype.str[1:] not in _DTYPES:
        raise ValueError(f"{quoted(key)} is not an array of little-endian numbers in C order")
    _check_limit(math.prod(size or 1 for size in shape), PROBE_BYTES, "an array's shape")
    if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize != len(data) - file.tell():
        raise ValueError(f"{quoted(key)} is not of the size that it states")
    return np.frombuffer(data, dtype, offset=file.tell()).reshape(shape)


def _strings(joined: Array, lengths: Array, key: str) -> Array:
    is_typed = joined.dtype == np.uint8 and joined.ndim == 1 and lengths.dtype == "<i8"
    sizes = lengths.ravel().tolist()
    if not is_typed or min(sizes, default=0) < 0 or sum(sizes) != joined.size:
        raise ValueError(f"the lengths of the strings in {quoted(key)} do not fit them")
    data, ends = joined.tobytes(), itertools.accumulate(sizes, initial=0)
    return np.array([data[a:b] for a, b in itertools.pairwise(ends)], object).reshape(lengths.shape)


def _header(array: Array, path: str) -> dict[str, Any]:
    _check_limit(array.nbytes, PROBE_HEADER_BYTES, "the size of its header in bytes")
    header = json.loads(array.tobytes().decode())
    if not isinstance(header, dict) or header.get("format") != _FORMAT:
        raise ValueError("its header is not a probe's")
    version = header.get("version")
    if type(version) is int and version > _VERSION:
        raise UsageError(
            f"{printable(path)} is a probe of version {version}, but this release knows only "
            f"version {_VERSION}. Upgrade tf_fingerprint_ext."
        )

    def are_names(value: Any) -> bool:
        is_text = isinstance(value, list) and all(isinstance(name, str) for name in value)
        return is_text and len(set(value)) == len(value)

    rules = {
        "version": lambda v: type(v) is int and v == _VERSION,
        "pin": lambda v: v is None or (isinstance(v, str) and is_id(id_in(v))),
        "libraries": lambda v: isinstance(v, dict) and all(type(x) is str for x in v.values()),
        "signature": lambda v: v is None or isinstance(v, str),
        "tolerance": lambda v: type(v) in (int, float) and 0 <= v < 1,
        "generated": lambda v: isinstance(v, bool),
        "batches": lambda v: type(v) is int and 0 < v <= PROBE_MEMBERS,
        "inputs": are_names,
        "outputs": lambda v: are_names(v) and bool(v),
    }
    for key, is_valid in rules.items():
        if key not in header or not is_valid(header[key]):  # type: ignore[no-untyped-call]
            raise ValueError(f"its header has no valid {quoted(key)}")
    return header
