"""Tells from its name whether a file may be a model. Opening every file would cost too much."""

import re
from collections.abc import Collection
from typing import Literal, NamedTuple

from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.storage.archives import has_archive_name


class Guess(NamedTuple):
    what: str  # For the user.
    opened_as: Literal["model", "archive"] | None = None  # None if we cannot read it.


ARCHIVE = Guess("an archive", "archive")
UNZIPPED = Guess("an unzipped Keras model", "model")
_CHECKPOINT = Guess("a checkpoint", "model")
_BY_ENDING = (
    (r"\.keras", Guess("a Keras file", "model")),
    (r"\.(h5|hdf5?|hd5)", Guess("an HDF5 file", "model")),
    (r"\.weights\.json", Guess("sharded Keras weights", "model")),
    (r"\.(tflite|lite)", Guess("a TFLite model")),
    (r"\.onnx", Guess("an ONNX model")),
    (r"\.pb", Guess("a frozen graph or another protobuf file")),
    (r"\.(7z|rar|tzst|tar\.(zst|lz4))", Guess("a kind of archive")),
)
_ENDINGS = [(re.compile(f"(?:{end})$", re.IGNORECASE), guess) for end, guess in _BY_ENDING]
_DATA = re.compile(r"(.*)\.data-[0-9]+-of-[0-9]+", re.DOTALL)
_WEIGHTS_SHARD = re.compile(r"(.*)_[0-9]{5}\.weights\.h5", re.DOTALL)
UNZIPPED_WEIGHTS = frozenset({"model.weights.h5", "model.weights.npz"})


def is_unzipped_keras(names: Collection[str]) -> bool:
    return "config.json" in names and not UNZIPPED_WEIGHTS.isdisjoint(names)


def guesses(files: Collection[str]) -> dict[str, Guess]:
    """For the files of one folder. A checkpoint goes by its prefix, and shards by their index."""
    names = {name for name in files if not layout.is_clutter(name)}
    found = {match[1]: _CHECKPOINT for name in names if (match := _DATA.fullmatch(name))}
    for name in names:
        shard = _WEIGHTS_SHARD.fullmatch(name)
        if shard and f"{shard[1]}.weights.json" in names:
            continue
        if name.endswith(".index"):
            found[name.removesuffix(".index")] = _CHECKPOINT
        elif has_archive_name(name):
            found[name] = ARCHIVE
        elif guess := next((guess for end, guess in _ENDINGS if end.search(name)), None):
            found[name] = guess
    return found


def may_belong_to_a_model(path: str) -> bool:
    name = path.rpartition("/")[2]
    readable = any(guess.opened_as == "model" for guess in guesses([name]).values())
    return readable or (layout.is_fixed_name(name.lower()) and name not in layout.FOLDERS)
