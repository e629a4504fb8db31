"""Tells you which TensorFlow or Keras model you have. Importing it imports neither."""

import importlib
from typing import TYPE_CHECKING

from tf_fingerprint_ext.errors import FingerprintError, FingerprintMismatchError, Problem
from tf_fingerprint_ext.fingerprint import Fingerprint, GraphFingerprint
from tf_fingerprint_ext.integration.flag import mode

if TYPE_CHECKING:
    from tf_fingerprint_ext.comparison.changes import Change, Diff
    from tf_fingerprint_ext.comparison.diffing import diff
    from tf_fingerprint_ext.comparison.equivalence import Equivalence, SignatureProof, equivalent
    from tf_fingerprint_ext.comparison.measures import Gate, LineChanges, Movement
    from tf_fingerprint_ext.integration.installing import install, uninstall
    from tf_fingerprint_ext.integration.wrappers import load, load_model, save, save_model
    from tf_fingerprint_ext.inventory.origins import Origin
    from tf_fingerprint_ext.inventory.scanning import ScanResult, scan
    from tf_fingerprint_ext.kinds.saved_model.folder_model import fingerprint_meta_graph
    from tf_fingerprint_ext.memory.tracking import fingerprint_of
    from tf_fingerprint_ext.memory.verify_loaded import verify_loaded
    from tf_fingerprint_ext.normalizing.copies import normalize
    from tf_fingerprint_ext.provenance.ranking import origin
    from tf_fingerprint_ext.publishing.promoting import Promotion, promote
    from tf_fingerprint_ext.running.agreement import OutputComparison, OutputDifference
    from tf_fingerprint_ext.running.probing import compare_outputs, probe
    from tf_fingerprint_ext.verification.checking import Report, verify
    from tf_fingerprint_ext.verification.fingerprints import (
        compute_fingerprint,
        read_fingerprint,
        write_fingerprint,
    )

__all__ = [
    "Change",
    "Diff",
    "Equivalence",
    "Fingerprint",
    "FingerprintError",
    "FingerprintMismatchError",
    "Gate",
    "GraphFingerprint",
    "LineChanges",
    "Movement",
    "Origin",
    "OutputComparison",
    "OutputDifference",
    "Problem",
    "Promotion",
    "Report",
    "ScanResult",
    "SignatureProof",
    "compare_outputs",
    "compute_fingerprint",
    "diff",
    "equivalent",
    "fingerprint_meta_graph",
    "fingerprint_of",
    "install",
    "load",
    "load_model",
    "mode",
    "normalize",
    "origin",
    "probe",
    "promote",
    "read_fingerprint",
    "save",
    "save_model",
    "scan",
    "uninstall",
    "verify",
    "verify_loaded",
    "write_fingerprint",
]

# These are imported at their first use, so that a command pays only for what it runs.
_HOMES = {
    "comparison.changes": ("Change", "Diff"),
    "comparison.diffing": ("diff",),
    "comparison.equivalence": ("Equivalence", "SignatureProof", "equivalent"),
    "comparison.measures": ("Gate", "LineChanges", "Movement"),
    "integration.installing": ("install", "uninstall"),
    "memory.tracking": ("fingerprint_of",),
    "memory.verify_loaded": ("verify_loaded",),
    "integration.wrappers": ("load", "load_model", "save", "save_model"),
    "inventory.origins": ("Origin",),
    "provenance.ranking": ("origin",),
    "inventory.scanning": ("ScanResult", "scan"),
    "kinds.saved_model.folder_model": ("fingerprint_meta_graph",),
    "normalizing.copies": ("normalize",),
    "publishing.promoting": ("Promotion", "promote"),
    "running.agreement": ("OutputComparison", "OutputDifference"),
    "running.probing": ("compare_outputs", "probe"),
    "verification.checking": ("Report", "verify"),
    "verification.fingerprints": ("compute_fingerprint", "read_fingerprint", "write_fingerprint"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f"{__name__}.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
