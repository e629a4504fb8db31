"""The table of kinds. The first that finds a model at a path decides what it is."""

from tf_fingerprint_ext.fingerprint import SAVED_MODEL
from tf_fingerprint_ext.models import saved_folder, saved_model
from tf_fingerprint_ext.models.model import Kind, Place

KINDS = (
    Kind(
        SAVED_MODEL,
        saved_folder.find,
        saved_folder.list_files,
        saved_model.read,
        saved_folder.loader_reads,
    ),
)


def kind_of(place: Place) -> Kind:
    return next(kind for kind in KINDS if kind.name == place.kind)
