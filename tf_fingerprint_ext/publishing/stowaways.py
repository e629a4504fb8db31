"""Finds the other models in a model's folder or archive, which its pin does not vouch for."""

import contextlib
import posixpath
import re

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.fingerprint import SAVED_MODEL
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.models.reading import take_snapshot
from tf_fingerprint_ext.models.saved_folder import GRAPHS
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Listing, join
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.verification.record import decode_record

_MODEL_FILE = re.compile(r"\.(keras|h5|hdf5|weights\.json|weights\.npz)$", re.IGNORECASE)
# With one of these and a config.json, Keras takes the whole folder for a model of its own.
_KERAS_WEIGHTS = re.compile(r"model\.weights\.(h5|npz|json)", re.IGNORECASE)


def other_models(source: Place, listing: Listing, own: str) -> list[str]:
    """The names in `listing` that belong to other models. `own` is the source's folder in it."""
    files = take_snapshot(source)
    parts = _parts(files) if source.kind == SAVED_MODEL else files.listing
    ours = {join(own, name) for name in parts}
    others = [name for name in listing if name not in ours]
    graphs = (name for name in others if posixpath.basename(name) in GRAPHS)
    folders = set(map(posixpath.dirname, graphs))

    def nearest_model(name: str) -> str:
        while name and name != own and name not in folders:
            name = posixpath.dirname(name)
        return name

    return [n for n in others if _MODEL_FILE.search(n) or nearest_model(n) in folders]


def _parts(files: Snapshot) -> set[str]:
    """The copy would fail its record without a file that this lists, so such a file stays."""
    names = {name for name in files.listing if "/" in name or name in GRAPHS}
    entry = files.listing.get(layout.RECORD)
    if entry and 0 < entry.size <= limits.RECORD_BYTES:
        serialized = files.read(layout.RECORD)
        with contextlib.suppress(FingerprintError):  # The check of the copy says what is wrong.
            names.update(decode_record(serialized).files)
    return {name for name in names if not _KERAS_WEIGHTS.fullmatch(name)}
