"""Says what a path is, when it is no model, and what to give instead."""

import re

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.formats import foreign, layout
from tf_fingerprint_ext.models import prefixes
from tf_fingerprint_ext.models.saved_folder import GRAPHS
from tf_fingerprint_ext.models.sniffing import window_in
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree
from tf_fingerprint_ext.support.text import printable, some

_MOST_CHILDREN_PROBED = 100
_KINDS = "the folder that holds saved_model.pb, a .keras or HDF5 file, or a checkpoint"
_UNKNOWN = f"a file, but not a model of any known kind. Give {_KINDS}."
_FOREIGN = {
    foreign.TFLITE: "a TFLite (.tflite) model. Use the model that it was converted from.",
    foreign.GRAPH_DEF: (
        "a frozen graph (a bare GraphDef), which is not supported. Use the SavedModel or the "
        "checkpoint that it was frozen from."
    ),
    foreign.V1_CHECKPOINT: (
        "a checkpoint in the V1 format of TensorFlow 0.x, which is not supported. Restore it with "
        "`tf.compat.v1.train.Saver`, and save it again."
    ),
}
_CHUNKED = (
    "a chunked SavedModel (saved_model.cpb), which is not supported. Export the model without "
    "`experimental_image_format`."
)
_OTHER_FORMATS = (
    (r"\.keras|\.h5|\.hdf5|\.weights\.json", "named as a Keras file. Give its own path."),
    (r"\.tflite", _FOREIGN[foreign.TFLITE]),
    (r"\.index", "named as a checkpoint's index, but is none, and no shard lies beside it."),
    (r"\.cpb", _CHUNKED),
    (r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))", "an archive. Give its own path."),
    (r"\.(gz|bz2|xz|zst|7z|rar)", "an archive of a kind that is not supported. Unpack it first."),
)


def refuse_chunked(folder: Tree, children: Listing) -> None:
    if layout.CHUNKED_GRAPH in children and layout.GRAPH not in children:
        raise refusal(folder, f"is {_CHUNKED}")


def explain(tree: Tree, entry: Entry | None, children: Listing) -> FingerprintError:
    if entry is None or entry.kind == "broken":
        folder, name = tree.split()
        if name and entry is None and _begins_v1_checkpoint(folder, name):
            return refusal(tree, f"is {_FOREIGN[foreign.V1_CHECKPOINT]}")
        return refusal(tree, f"does not exist. Give {_KINDS}.")
    if entry.kind == "special":
        return refusal(tree, f"is a FIFO, socket or device. Give {_KINDS}.")
    if entry.kind == "file":
        folder, name = tree.split()
        what = _by_content(folder, name, entry) or _other_format(name)
        return refusal(tree, f"is {what or _UNKNOWN}")
    return refusal(tree, models_inside(tree, children) or _no_model(tree, children))


def _by_content(folder: Tree, name: str, entry: Entry) -> str | None:
    what = foreign.what_it_is(window_in(folder, name, entry)) if entry.kind == "file" else None
    return _FOREIGN[what] if what else None


def _begins_v1_checkpoint(folder: Tree, prefix: str) -> bool:
    around = folder.entry("")
    names = folder.children("") if around and around.kind == "folder" else {}
    return any(prefixes.is_v1_shard(name, prefix) for name in names)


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


def _no_model(folder: Tree, names: Listing) -> str:
    if found := prefixes.prefixes_in(names):
        return (
            f"holds the checkpoints {some(found)}, but no state file that names one. Give a "
            f"prefix, such as {folder.at(found[-1]).path}."
        )
    for name, entry in list(names.items())[:_MOST_CHILDREN_PROBED]:
        telling = name.endswith((".pb", ".pbtxt")) or re.search(r"-of-[0-9]+$|\.ckpt", name)
        if what := _by_content(folder, name, entry) if telling else _other_format(name):
            return f"holds no SavedModel. Its {name} is {what}"
    return (
        "holds no SavedModel: there is no saved_model.pb in it. To find models further down, run "
        "`tf-fingerprint scan` on it."
    )
