"""Recognizes the folder of a SavedModel, and lists the files in it that may matter."""

from tf_fingerprint_ext.errors import NoModelError
from tf_fingerprint_ext.formats import foreign, layout
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.scheme import pin
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree, check_file_count

# Names that only a model has. Any web site has an `assets` folder.
_TELLING_FILES = frozenset(
    {*layout.GRAPHS, layout.CHUNKED_GRAPH, layout.RECORD, layout.KERAS_METADATA}
)


def holds_model(folder: Tree, children: Listing) -> bool:
    """Whether the folder, which has these entries, is a SavedModel or what is left of one."""
    children = _as_loaders_spell(folder, children)
    if not _TELLING_FILES.isdisjoint(children):
        return True
    if "variables" not in children or children["variables"].kind != "folder":
        return False
    names = [layout.VARIABLES + name for name in folder.children("variables")]
    # A cleaner of temporary files leaves the empty folders, as in TensorFlow Hub's cache.
    if all(n in layout.FOLDERS or layout.is_clutter(n) for n in [*children, *names]):
        return True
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


def is_unused_file(name: str, size: int, graph_name: str) -> bool:
    of_the_model = name == graph_name or name.startswith(layout.ASSETS) or layout.is_shard(name)
    return not (of_the_model or layout.is_loaded(name) or pin.covers_file(name, size))


def refuse_chunked(folder: Tree, children: Listing) -> None:
    if layout.CHUNKED_GRAPH in children and layout.GRAPH not in children:
        raise NoModelError(folder.path, *foreign.CHUNKED)
