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


_BY_ENDING: tuple[tuple[str, str, OpenedAs | None], ...] = (
    (r"\.keras", "a Keras file", "model"),
    (r"\.(h5|hdf5?|hd5)", "an HDF5 file", "model"),
    (r"\.weights\.json", "sharded Keras weights", "model"),
    (r"\.index", "an index, perhaps of a checkpoint", "model"),
    (r"\.(tflite|lite)", "a TFLite model", None),
    (r"\.onnx", "an ONNX model", None),
    (r"\.pb", "a frozen graph or another protobuf file", None),
    (r"\.(7z|rar|tzst|tar\.(zst|lz4))", "a kind of archive", None),
    (r"^[^.]+|\.(model|mdl|weights|ckpt)", "a file of any format", "unknown"),
)
_ENDINGS = [(re.compile(f"(?:{end})$", re.IGNORECASE), what, how) for end, what, how in _BY_ENDING]
_DATA = re.compile(r"(.+)\.data-[0-9]{5,10}-of-[0-9]{5,10}", re.DOTALL)
_WEIGHTS_SHARD = re.compile(r"(.*)_[0-9]{5}\.weights\.h5", re.DOTALL)


def guesses(files: Collection[str], folders: Collection[str] = ()) -> dict[str, Guess]:
    """For one folder, by the name to show. A checkpoint goes by its prefix if that is free."""
    names = {name for name in files if not layout.is_clutter(name)}
    prefixes = {match[1] for name in names if (match := _DATA.fullmatch(name))}
    found = {}
    for name in names.difference(f"{prefix}.index" for prefix in prefixes):
        shard = _WEIGHTS_SHARD.fullmatch(name)
        if not (shard and f"{shard[1]}.weights.json" in names) and (guess := _guess(name)):
            found[name] = guess
    for prefix in prefixes:
        shown = f"{prefix}.index" if prefix in names or prefix in folders else prefix
        found[shown] = Guess(prefix, "a checkpoint", "checkpoint")
    return found


def _guess(name: str) -> Guess | None:
    if has_archive_name(name):
        return Guess(name, "an archive", "archive")
    return next((Guess(name, what, how) for end, what, how in _ENDINGS if end.search(name)), None)
