"""Tells from its name whether a file may be a model. Opening every file would cost too much."""

import re
from collections.abc import Collection
from typing import Literal, NamedTuple

from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.storage.archives import has_archive_name

# An "unknown" is a model only if its first bytes say so.
OpenedAs = Literal["saved_model", "checkpoint", "model", "unknown", "archive"]


class Guess(NamedTuple):
    name: str  # Of a file, or of a checkpoint's prefix.
    what: str  # For the user.
    opened_as: OpenedAs | None  # None if we cannot read it.


_SUFFIXES: tuple[tuple[str, str, OpenedAs | None], ...] = (
    ("keras", "a Keras file", "model"),
    ("h5 hdf5 hdf hd5", "an HDF5 file", "model"),
    ("index", "an index, perhaps of a checkpoint", "model"),
    ("tflite lite", "a TFLite model", None),
    ("onnx", "an ONNX model", None),
    ("pb", "a frozen graph or another protobuf file", None),
    ("7z rar tzst zst lz4", "a kind of archive", None),
    ("model mdl weights ckpt", "a file", "unknown"),
)
_BY_SUFFIX = {suffix: (what, how) for words, what, how in _SUFFIXES for suffix in words.split()}
_DATA = re.compile(r"(.+)\.data-[0-9]{5,10}-of-[0-9]{5,10}", re.DOTALL)
_WEIGHTS_SHARD = re.compile(r"(.*)_[0-9]{5}\.weights\.h5", re.DOTALL)


def guesses(files: Collection[str], folders: Collection[str] = ()) -> dict[str, Guess]:
    """For one folder, by the name to show. A checkpoint goes by its prefix if that is free."""
    names = {name for name in files if name[:1] != "." or not layout.is_clutter(name)}
    prefixes = {match[1] for name in names if ".data-" in name and (match := _DATA.fullmatch(name))}
    found = {}
    for name in names.difference(f"{prefix}.index" for prefix in prefixes):
        guess = _guess(name)
        shard = guess and _WEIGHTS_SHARD.fullmatch(name)
        if guess and not (shard and f"{shard[1]}.weights.json" in names):
            found[name] = guess
    for prefix in prefixes:
        shown = f"{prefix}.index" if prefix in names or prefix in folders else prefix
        found[shown] = Guess(prefix, "a checkpoint", "checkpoint")
    return found


def _guess(name: str) -> Guess | None:
    _, dot, suffix = name.lower().rpartition(".")
    if not dot:
        return Guess(name, "a file", "unknown")
    if suffix in _BY_SUFFIX:
        return Guess(name, *_BY_SUFFIX[suffix])
    if name.lower().endswith(".weights.json"):
        return Guess(name, "sharded Keras weights", "model")
    return Guess(name, "an archive", "archive") if has_archive_name(name) else None
