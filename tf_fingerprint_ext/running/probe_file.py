"""Reads and writes a probe. `docs/format-probe.md` defines the format, which is frozen."""

import io
import itertools
import json
import math
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from tf_fingerprint_ext.errors import FingerprintError, LimitError, UsageError
from tf_fingerprint_ext.fingerprint import id_in, is_id
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.running.arrays import Batch
from tf_fingerprint_ext.running.recording import Probe, Recording, Sample
from tf_fingerprint_ext.running.runner import Traits
from tf_fingerprint_ext.storage.paths import PathLike, file_at, path_text, read_whole
from tf_fingerprint_ext.text import printable, quoted

SUFFIX = ".npz"
PROBE_BYTES = 2**28  # Of the file, and again of its members once they are expanded.
PROBE_MEMBERS = 20_000
PROBE_HEADER_BYTES = 2**20
PROBE_STRINGS = 2**22
_FORMAT, _HEADER = "tf-fingerprint-probe", "probe"
_NEWEST_VERSION = 2
_LENGTHS = ".lengths"
_DTYPES = ("b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16")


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


def within_limit(samples: Iterable[Sample]) -> list[Sample]:
    """Stops a long run as soon as its samples could not be stored."""
    kept, size = [], 0
    for sample in samples:
        kept.append(sample)
        size += sum(array.nbytes for array in (*sample.inputs.values(), *sample.outputs.values()))
        if size > PROBE_BYTES:
            cause = LimitError("its size in bytes", PROBE_BYTES)
            raise UsageError(f"The probe was not written: {cause}. Give fewer inputs.")
    return kept


def write_probe(probe: Probe, path: PathLike) -> None:
    """Writes version 1, which release 1.2 reads too, if that can hold all of the probe."""
    header = {"format": _FORMAT, "version": 1, "pin": probe.pin, "libraries": dict(probe.libraries)}
    entries = [_entry(recording) for recording in probe.recordings]
    if len(entries) == 1 and not any(entries[0][key] for key in _RULES_OF_VERSION_2):
        header |= {key: entries[0][key] for key in _RECORDING_RULES}
        prefixes = [""]
    else:
        header |= {"version": 2, "signatures": entries}
        prefixes = [f"signatures/{number}/" for number in range(len(entries))]
    arrays: dict[str, Any] = {_HEADER: np.frombuffer(json.dumps(header).encode(), np.uint8)}
    for prefix, entry, recording in zip(prefixes, entries, probe.recordings, strict=True):
        for number, sample in enumerate(recording.samples):
            for side, batch in (("inputs", sample.inputs), ("outputs", sample.outputs)):
                for index, name in enumerate(entry[side]):
                    arrays.update(_stored(f"{prefix}{side}/{number}/{index}", batch[name]))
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


def _entry(recording: Recording) -> dict[str, Any]:
    samples, traits = list(recording.samples), recording.traits
    inputs, outputs = list(samples[0].inputs), list(samples[0].outputs)
    return {
        "signature": recording.signature,
        "tolerance": traits.tolerance,
        "generated": recording.generated,
        "batches": len(samples),
        "inputs": inputs,
        "outputs": outputs,
        "quantized": traits.is_quantized,
        "steps": dict(traits.steps),
        "ordered_inputs": traits.ordered_inputs and len(inputs) > 1,
        "ordered_outputs": traits.ordered_outputs and len(outputs) > 1,
    }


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


class _Members:
    """The arrays of a probe. Each can be taken once."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        members = archive.infolist()
        _check_limit(len(members), PROBE_MEMBERS, "its number of members")
        expanded = sum(member.file_size for member in members)
        _check_limit(expanded, PROBE_BYTES, "the size in bytes to which it expands")
        self._archive = archive
        self._strings = 0
        self.unread = {member.filename: member for member in members}
        if len(self.unread) < len(members):
            raise ValueError("two of its members have one name")

    def array(self, key: str) -> Array:
        member = self.unread.pop(f"{key}.npy", None)
        if member is None:
            raise ValueError(f"it has no array {quoted(key)}")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{quoted(key)} is compressed in an unknown way")
        with self._archive.open(member) as file:
            return _array(file.read(member.file_size), key)

    def tensor(self, key: str) -> Array:
        if f"{key}{_LENGTHS}.npy" not in self.unread:
            return self.array(key)
        lengths = self.array(key + _LENGTHS)
        self._strings += lengths.size
        _check_limit(self._strings, PROBE_STRINGS, "its number of strings")
        return _strings(self.array(key), lengths, key)

    def batch(self, folder: str, names: list[str]) -> Batch:
        return {name: self.tensor(f"{folder}/{index}") for index, name in enumerate(names)}


def _parse(data: bytes, path: str) -> Probe:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = _Members(archive)
        header = _header(members.array(_HEADER), path)
        folders: tuple[str, ...] = ("inputs/", "outputs/")
        if header["version"] == 1:
            _require_valid(header, _RECORDING_RULES)
            recordings = [_recording(members, "", header, Traits(header["tolerance"]))]
        else:
            recordings = _recordings(members, header)
            folders += ("signatures/",)
    # A lowered count in the header would otherwise leave batches unchecked.
    if stray := [name for name in members.unread if name.startswith(folders)]:
        raise ValueError(f"its header does not list {quoted(stray[0])}")
    return Probe(recordings, header["pin"], header["libraries"], path)


def _recordings(members: _Members, header: dict[str, Any]) -> list[Recording]:
    _require_valid(header, {"signatures": lambda v: isinstance(v, list) and bool(v)})
    recordings = []
    for number, entry in enumerate(header["signatures"]):
        _require_valid(entry, _RECORDING_RULES | _RULES_OF_VERSION_2)
        traits = Traits(
            entry["tolerance"],
            entry["quantized"],
            entry["steps"],
            entry["ordered_inputs"],
            entry["ordered_outputs"],
        )
        recordings.append(_recording(members, f"signatures/{number}/", entry, traits))
    if len({recording.signature for recording in recordings}) < len(recordings):
        raise ValueError("it lists a signature twice")
    return recordings


def _recording(members: _Members, prefix: str, entry: dict[str, Any], traits: Traits) -> Recording:
    samples, dtypes = [], set()
    for number in range(entry["batches"]):
        inputs = members.batch(f"{prefix}inputs/{number}", entry["inputs"])
        outputs = members.batch(f"{prefix}outputs/{number}", entry["outputs"])
        samples.append(Sample(inputs, outputs))
        dtypes.add(tuple(array.dtype for array in (*inputs.values(), *outputs.values())))
    if len(dtypes) > 1:
        raise ValueError("a tensor's dtype differs between batches")
    return Recording(samples, entry["signature"], traits, entry["generated"])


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
    if type(version) is int and version > _NEWEST_VERSION:
        raise UsageError(
            f"{printable(path)} is a probe of version {version}, but this release knows only "
            f"versions up to {_NEWEST_VERSION}. Upgrade tf_fingerprint_ext."
        )
    _require_valid(header, _HEADER_RULES)
    return header


def _require_valid(entry: Any, rules: Mapping[str, Callable[[Any], bool]]) -> None:
    for key, is_valid in rules.items():
        if not isinstance(entry, dict) or key not in entry or not is_valid(entry[key]):
            raise ValueError(f"its header has no valid {quoted(key)}")


def _are_names(value: Any) -> bool:
    is_text = isinstance(value, list) and all(isinstance(name, str) for name in value)
    return is_text and len(set(value)) == len(value)


def _is_below(value: Any, end: float) -> bool:
    return type(value) in (int, float) and 0 <= value < end


_Rules = dict[str, Callable[[Any], bool]]
_HEADER_RULES: _Rules = {
    "version": lambda v: type(v) is int and v >= 1,
    "pin": lambda v: v is None or (isinstance(v, str) and is_id(id_in(v))),
    "libraries": lambda v: isinstance(v, dict) and all(type(x) is str for x in v.values()),
}
_RECORDING_RULES: _Rules = {
    "signature": lambda v: v is None or isinstance(v, str),
    "tolerance": lambda v: _is_below(v, 1),
    "generated": lambda v: isinstance(v, bool),
    "batches": lambda v: type(v) is int and 0 < v <= PROBE_MEMBERS,
    "inputs": _are_names,
    "outputs": lambda v: _are_names(v) and bool(v),
}
_RULES_OF_VERSION_2: _Rules = {
    "quantized": lambda v: isinstance(v, bool),
    "steps": lambda v: isinstance(v, dict) and all(_is_below(x, math.inf) for x in v.values()),
    "ordered_inputs": lambda v: isinstance(v, bool),
    "ordered_outputs": lambda v: isinstance(v, bool),
}
