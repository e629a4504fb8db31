"""The table of kinds. The first that finds a model at a path decides what it is."""

from tf_fingerprint_ext.fingerprint import CHECKPOINT, HDF5, KERAS, SAVED_MODEL
from tf_fingerprint_ext.models import (
    checkpoint,
    hdf5_file,
    keras_file,
    prefixes,
    saved_folder,
    saved_model,
    sniffing,
)
from tf_fingerprint_ext.models.model import Kind, Place

KINDS = (
    Kind(
        SAVED_MODEL,
        saved_folder.find,
        saved_folder.list_files,
        saved_model.read,
        saved_folder.loader_reads,
    ),
    Kind(KERAS, sniffing.find_keras, keras_file.list_files, keras_file.read),
    Kind(HDF5, sniffing.find_hdf5, hdf5_file.list_files, hdf5_file.read),
    Kind(CHECKPOINT, prefixes.find, checkpoint.list_files, checkpoint.read),
)


def kind_of(place: Place) -> Kind:
    return next(kind for kind in KINDS if kind.name == place.kind)
