"""`verify` of 2 GiB, against the hashing that model-signing does."""

from functools import partial

import model_signing

import tf_fingerprint_ext as tfe
from benchmarks import models
from benchmarks.harness import medians, report


def verified(path):
    assert tfe.verify(path, strict=True).ok


def run(root):
    default = model_signing.hashing.Config()
    blake3 = model_signing.hashing.Config().use_file_serialization(hashing_algorithm="blake3")
    for name, tensors in (("32 tensors", 32), ("one tensor", 1)):
        path = models.saved_weights(root, tensors)
        ours, *theirs = medians(*(partial(f, path) for f in (verified, default.hash, blake3.hash)))
        report(f"`verify`, 2 GiB, {name}", "`model-signing`", ours, theirs[0], 0.7)
        report(f"`verify`, 2 GiB, {name}", "`model-signing`, BLAKE3", ours, theirs[1], 1.0)
