"""Says what a path is, when it is no model, and what to give instead."""

import re
from functools import partial

from tf_fingerprint_ext.errors import NoModelError
from tf_fingerprint_ext.formats import foreign, layout
from tf_fingerprint_ext.formats.foreign import Foreign
from tf_fingerprint_ext.formats.window import window_of_file
from tf_fingerprint_ext.kinds import damage, table
from tf_fingerprint_ext.kinds.checkpoint import prefixes
from tf_fingerprint_ext.storage import failed_downloads
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree
from tf_fingerprint_ext.text import some

_MOST_CHILDREN_PROBED = 100
_OWN_PATH = "Give its own path."
_BY_SUFFIX = (
    (
        r"\.index",
        Foreign("named as a checkpoint's index, but is none, and no shard lies beside it", ""),
    ),
    (r"\.cpb", foreign.CHUNKED),
    (r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))", Foreign("an archive", _OWN_PATH)),
    (
        r"\.(gz|bz2|xz|zst|7z|rar)",
        Foreign("an archive of a kind that is not supported", "Unpack it first."),
    ),
)


def explain(tree: Tree, entry: Entry | None, children: Listing) -> NoModelError:
    folder, name = tree.split()
    remedy = f"Give {table.any_kind()}."
    if entry is None or entry.kind == "broken":
        return NoModelError(tree.path, "not exist", remedy, "does")
    if entry.kind == "special":
        return NoModelError(tree.path, "a FIFO, socket or device", remedy)
    if entry.kind == "file":
        unknown = Foreign("a file, but not a model of any known kind", remedy)
        found = _by_content(folder, name, entry) or _by_suffix(name) or unknown
        return NoModelError(tree.path, *found)
    return models_inside(tree, children) or _no_model(tree, children)


def _by_content(folder: Tree, name: str, entry: Entry) -> Foreign | None:
    if entry.kind != "file":
        return None
    snapshot = Snapshot(folder, {name: entry})
    if pointer := damage.unusable(snapshot, name):
        return Foreign("a Git LFS pointer", pointer.remedy)
    if page := damage.web_page(snapshot, name):
        return Foreign(failed_downloads.WEB_PAGE, page.remedy)
    return foreign.what_it_is(window_of_file(folder, name, entry))


def _by_suffix(name: str) -> Foreign | None:
    known = (found for end, found in _BY_SUFFIX if re.search(f"({end})$", name.lower()))
    what = table.called_by_suffix(name)
    return next(known, Foreign(f"named as {what}", _OWN_PATH) if what else None)


def models_inside(folder: Tree, names: Listing) -> NoModelError | None:
    children = [n for n, entry in names.items() if entry.kind == "folder"][-_MOST_CHILDREN_PROBED:]
    triton = [f"{name}/model.savedmodel" for name in children if name.isdigit()]
    mlflow = ["data/model", "data/tfmodel"] if "MLmodel" in names else []
    places = children + triton + mlflow
    found = []
    for place in places:
        if any(folder.entry(f"{place}/{graph}") for graph in layout.GRAPHS):
            found.append(place)
    if not found:
        return None
    found.sort(key=lambda name: (len(name), name))
    verb, what = "holds", "the models"
    if all(name.isdigit() for name in found):
        verb, what = "is", "a TensorFlow Serving base folder with the versions"
    remedy = (
        f"Give one of them, such as {folder.at(found[-1]).path}, or run `tf-fingerprint scan` on "
        "the folder."
    )
    return NoModelError(folder.path, f"{what} {some(found, 20)}", remedy, verb)


def _no_model(folder: Tree, names: Listing) -> NoModelError:
    holds = partial(NoModelError, folder.path, verb="holds")
    if found := prefixes.prefixes_in(names):
        what = f"the checkpoints {some(found)}, but no state file that names one"
        return holds(what, f"Give a prefix, such as {folder.at(found[-1]).path}.")
    for name, entry in list(names.items())[:_MOST_CHILDREN_PROBED]:
        telling = name.endswith((".pb", ".pbtxt", ".tflite")) or re.search(
            r"-of-[0-9]+$|\.ckpt", name
        )
        if other := (telling and _by_content(folder, name, entry)) or _by_suffix(name):
            return holds("no SavedModel", f"Its {name} is {other.what}. {other.remedy}")
    remedy = "To find models further down, run `tf-fingerprint scan` on it."
    return holds("no SavedModel: there is no saved_model.pb in it", remedy)
