"""Recognizes the folder of a SavedModel, and lists the files in it that may matter."""

from tf_fingerprint_ext.fingerprint import SAVED_MODEL
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.scheme import pin
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree, check_file_count

GRAPHS = (layout.GRAPH, layout.TEXT_GRAPH)
# Names that only a model has. Any web site has an `assets` folder.
_TELLING_FILES = frozenset({*GRAPHS, layout.CHUNKED_GRAPH, layout.RECORD, layout.KERAS_METADATA})


def find(tree: Tree, entry: Entry | None, children: Listing) -> Place | None:
    if entry is None:
        return None
    if entry.kind == "folder":
        return Place(SAVED_MODEL, tree) if holds_model(tree, children) else None
    folder, name = tree.split()
    return Place(SAVED_MODEL, folder) if name in (*GRAPHS, layout.RECORD) else None


def holds_model(folder: Tree, children: Listing) -> bool:
    """Whether the folder, which has these entries, is a SavedModel or what is left of one."""
    children = _as_loaders_spell(folder, children)
    if not _TELLING_FILES.isdisjoint(children):
        return True
    if "variables" not in children or children["variables"].kind != "folder":
        return False
    names = (layout.VARIABLES + name for name in folder.children("variables"))
    return any(name.startswith((layout.INDEX, f"{layout.CHECKPOINT}.data-")) for name in names)


def list_files(place: Place) -> Listing:
    """The folder's own entries, and the files at any depth of the model's subfolders."""
    folder = place.tree
    listing = _as_loaders_spell(folder, folder.children(""))
    check_file_count(len(listing), "")
    for name in layout.FOLDERS:
        if name in listing and listing[name].kind == "folder":
            del listing[name]
            listing |= _as_loaders_spell(folder, folder.walk(name))
            check_file_count(len(listing), name)
    return dict(sorted(listing.items()))


def _as_loaders_spell(folder: Tree, listing: Listing) -> Listing:
    """On a disk that ignores case, a loader that opens `assets` gets what is listed as `Assets`."""
    spelled = {}
    for name, entry in listing.items():
        folded = name.casefold()
        differs = folded != name and folded not in listing and layout.is_fixed_name(folded)
        spelled[folded if differs and folder.entry(folded) else name] = entry
    return spelled


def loader_reads(name: str, entry: Entry) -> bool:
    """Whether a loader may read this file, whatever the graph says."""
    if entry.kind == "file" and layout.is_placeholder(name, entry.size):
        return False
    return layout.is_loaded(name) or pin.covers_file(name, entry.size)
