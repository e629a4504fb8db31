"""`verify` of 2 GiB, against the hashing that model-signing does."""

from functools import partial

import model_signing

import tf_fingerprint_ext as tfe
from benchmarks import models
from benchmarks.harness import medians, report


def verified(path):
    assert tfe.verify(path, strict=True).ok


def sound(path):
    assert tfe.verify(path).ok


def run(root):
    default = model_signing.hashing.Config()
    blake3 = model_signing.hashing.Config().use_file_serialization(hashing_algorithm="blake3")
    for name, tensors in (("32 tensors", 32), ("one tensor", 1)):
        path = models.saved_weights(root, tensors)
        ours, *theirs = medians(*(partial(f, path) for f in (verified, default.hash, blake3.hash)))
        report(f"`verify`, 2 GiB, {name}", "`model-signing`", ours, theirs[0], 0.7)
        report(f"`verify`, 2 GiB, {name}", "`model-signing`, BLAKE3", ours, theirs[1], 1.0)

    # With no record of ours, `verify` also checks each tensor's CRC and TensorFlow's five hashes.
    plain = models.without_record(models.saved_weights(root, 32), root / "verify-unrecorded")
    times = medians(partial(sound, plain), partial(blake3.hash, plain))
    report("`verify`, 2 GiB, only TensorFlow's fingerprint", "`model-signing`, BLAKE3", *times, 1.5)
