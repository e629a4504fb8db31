"""Lists an HDF5 file, and spares that work when Keras saves one model at every epoch.

Listing takes longer than hashing. In a file that Keras has just written, the structure lies wholly
between the datasets. If the next save has the same bytes there, HDF5 would list it the same way.
A file from elsewhere may hide structure inside a dataset, so it is always listed.
"""

from typing import Any, NamedTuple

from tf_fingerprint_ext.formats import hdf5
from tf_fingerprint_ext.formats.hdf5 import Hierarchy
from tf_fingerprint_ext.kinds.keras.datasets import Hdf5File, split_into_spans
from tf_fingerprint_ext.scheme.encoding import digest_parts
from tf_fingerprint_ext.support import nesting


class _EarlierSave(NamedTuple):
    size: int
    listing: Hierarchy
    structure: bytes  # The digest of all bytes between the datasets.


_last_save: _EarlierSave | None = None


def list_datasets(store: Hdf5File, file: Any, stored: int) -> Hierarchy:
    """`file` is `store`, opened by h5py. `stored` is as in `hdf5.list_file`."""
    global _last_save
    size = store.span.size
    if not nesting.current().in_check_of_save:
        return hdf5.list_file(file, size, stored)

    last = _last_save
    if last and last.size == size and _structure(store, last.listing) == last.structure:
        return last.listing
    listing = hdf5.list_file(file, size, stored)
    # The values of a compressed dataset, or of strings, would count as structure.
    if all(dataset.offset is not None or not dataset.size for dataset in listing.datasets.values()):
        _last_save = _EarlierSave(size, listing, _structure(store, listing))
    return listing


def _structure(store: Hdf5File, listing: Hierarchy) -> bytes:
    spans, by_dataset = split_into_spans(store.span, listing)
    of_datasets = set(by_dataset.values())
    gaps = [span for span in spans if span not in of_datasets]
    with store.window.for_small_reads() as read:
        parts = (read(gap.offset - store.span.offset, gap.size) for gap in gaps)
        return digest_parts("structure", parts)
