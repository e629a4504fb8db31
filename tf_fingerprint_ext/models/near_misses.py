"""Says what a path is, when it is no model, and what to give instead."""

import re

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.models.saved_folder import GRAPHS
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree
from tf_fingerprint_ext.support.text import printable, some

_MOST_CHILDREN_PROBED = 100
_NOT_A_FOLDER = "a file, but a SavedModel is a folder. Give the folder that holds saved_model.pb."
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
    (r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))", "an archive. Give its own path."),
    (r"\.(gz|bz2|xz|zst|7z|rar)", "an archive of a kind that is not supported. Unpack it first."),
    (r"\.index|\.ckpt|\.data-[0-9]+-of-[0-9]+", _CHECKPOINT),
)


def refuse_chunked(folder: Tree, children: Listing) -> None:
    if layout.CHUNKED_GRAPH in children and layout.GRAPH not in children:
        raise refusal(folder, f"is {_CHUNKED}")


def explain(tree: Tree, entry: Entry | None, children: Listing) -> FingerprintError:
    if entry is None or entry.kind == "broken":
        folder, name = tree.split()
        if name and folder.entry(f"{name}.index") is not None:
            return refusal(tree, f"is {_CHECKPOINT}")
        return refusal(tree, "does not exist. Give the folder that holds saved_model.pb.")
    if entry.kind != "folder":
        return refusal(tree, "is " + (_other_format(tree.split()[1]) or _NOT_A_FOLDER))
    return refusal(tree, models_inside(tree, children) or _no_model(children))


def refusal(folder: Tree, reason: str) -> FingerprintError:
    return FingerprintError(printable(f"{folder.path} {reason}"))


def _other_format(name: str) -> str | None:
    return next(
        (what for end, what in _OTHER_FORMATS if re.search(f"({end})$", name.lower())), None
    )


def models_inside(folder: Tree, names: Listing) -> str | None:
    children = [n for n, entry in names.items() if entry.kind == "folder"][-_MOST_CHILDREN_PROBED:]
    triton = [f"{name}/model.savedmodel" for name in children if name.isdigit()]
    mlflow = ["data/model", "data/tfmodel"] if "MLmodel" in names else []
    found = [n for n in children + triton + mlflow if any(folder.entry(f"{n}/{g}") for g in GRAPHS)]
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


def _no_model(names: Listing) -> str:
    for name in names:
        if what := _other_format(name):
            return f"holds no SavedModel. Its {name} is {what}"
    return (
        "holds no SavedModel: there is no saved_model.pb in it. To find models further down, run "
        "`tf-fingerprint scan` on it."
    )
