"""Turns a path into a model's folder, or says what the path is instead and what to do."""

import os
import posixpath
import re
from collections.abc import Collection

from tf_fingerprint_ext.errors import FingerprintError, UsageError
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.storage.gfile import RemoteFolder
from tf_fingerprint_ext.storage.local import Folder, LocalFolder
from tf_fingerprint_ext.support.text import printable, quoted, some

PathLike = str | bytes | os.PathLike[str] | os.PathLike[bytes]

_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_GRAPHS = (layout.GRAPH, layout.TEXT_GRAPH)
# Names that only a model has. Any web site has an `assets` folder.
_TELLING_FILES = frozenset({*_GRAPHS, layout.CHUNKED_GRAPH, layout.RECORD, layout.KERAS_METADATA})
_MOST_CHILDREN_PROBED = 1000

_EXPORT = "Load it with Keras and call `model.export(DIR)`, then use that folder."
_CHECKPOINT = (
    "a bare checkpoint, which holds weights but no program. Restore it and export the model with "
    "`tfe.save`; if it is the variables/ of a SavedModel, use the folder above."
)
_CHUNKED = (
    "a chunked SavedModel (saved_model.cpb), which is not supported. Export the model without "
    "`experimental_image_format`."
)
_OTHER_FORMATS = (
    (r"\.keras", f"a .keras file, not a SavedModel. {_EXPORT}"),
    (r"\.h5|\.hdf5", f"a Keras HDF5 (.h5) file, not a SavedModel. {_EXPORT}"),
    (r"\.tflite", "a TFLite (.tflite) model. Use the SavedModel that it was converted from."),
    (r"\.cpb", _CHUNKED),
    (r"\.(zip|tar|tgz|gz|bz2|xz|zst|7z)", "an archive. Unpack it and use the model's folder."),
    (r"\.index|\.ckpt|\.data-[0-9]+-of-[0-9]+", _CHECKPOINT),
)


def path_text(path: PathLike) -> str:
    try:
        text = os.fsdecode(path)
    except TypeError:
        text = ""
    if not text or "\0" in text:
        raise UsageError(f"{quoted(repr(path))} is not a path. Give the folder of a SavedModel.")
    return text


def folder_at(path: PathLike) -> Folder:
    text = path_text(path)
    return RemoteFolder(text) if _URI.match(text) else LocalFolder(text)


def split(file: Folder) -> tuple[Folder, str]:
    """The folder around a file, and the file's name."""
    parent, name = (os.path if isinstance(file, LocalFolder) else posixpath).split(file.path)
    return folder_at(parent or "."), name


def holds_model(folder: Folder, names: Collection[str]) -> bool:
    """Whether the folder, which has these entries, is a model or what is left of one."""
    if not _TELLING_FILES.isdisjoint(names):
        return True
    variables = folder.entry("variables") if "variables" in names else None
    if variables is None or variables.kind != "folder":
        return False
    return any(name.startswith("variables.") for name in folder.names("variables"))


def find_model(path: PathLike) -> Folder:
    """The folder of the model at `path`, which may be incomplete."""
    folder = folder_at(path)
    entry = folder.entry("")
    if entry is None or entry.kind == "broken":
        if folder_at(folder.path + ".index").entry("") is not None:
            raise _refusal(folder, f"is {_CHECKPOINT}")
        raise _refusal(folder, "does not exist. Give the folder that holds saved_model.pb.")
    if entry.kind != "folder":
        parent, name = split(folder)
        if name in (*_GRAPHS, layout.RECORD):
            return parent
        raise _refusal(folder, "is " + (_other_format(name) or _NOT_A_FOLDER))
    names = folder.names("")
    if layout.CHUNKED_GRAPH in names and layout.GRAPH not in names:
        raise _refusal(folder, f"is {_CHUNKED}")
    if holds_model(folder, names):
        return folder
    inside = _models_inside(folder, names)
    if not inside and not {"variables", "assets", "assets.extra"}.isdisjoint(names):
        return folder
    raise _refusal(folder, inside or _no_model(names))


_NOT_A_FOLDER = "a file, but a SavedModel is a folder. Give the folder that holds saved_model.pb."


def _refusal(folder: Folder, reason: str) -> FingerprintError:
    return FingerprintError(printable(f"{folder.path} {reason}"))


def _other_format(name: str) -> str | None:
    return next(
        (what for end, what in _OTHER_FORMATS if re.search(f"({end})$", name.lower())), None
    )


def _models_inside(folder: Folder, names: list[str]) -> str | None:
    children = names[:_MOST_CHILDREN_PROBED]
    triton = [f"{name}/model.savedmodel" for name in children if name.isdigit()]
    mlflow = ["data/model", "data/tfmodel"] if "MLmodel" in names else []
    found = [
        n for n in children + triton + mlflow if any(folder.entry(f"{n}/{g}") for g in _GRAPHS)
    ]
    if not found:
        return None
    found.sort(key=lambda name: (len(name), name))
    what = "holds the models"
    if all(name.isdigit() for name in found):
        what = "is a TensorFlow Serving base folder with the versions"
    return (
        f"{what} {some(found, 20)}. Give one of them, such as {folder.at(found[-1]).path}, "
        "or run `tf-fingerprint scan` on the folder."
    )


def _no_model(names: list[str]) -> str:
    for name in names:
        if what := _other_format(name):
            return f"holds no SavedModel. Its {name} is {what}"
    return (
        "holds no SavedModel: there is no saved_model.pb in it. To find models further down, run "
        "`tf-fingerprint scan` on it."
    )
