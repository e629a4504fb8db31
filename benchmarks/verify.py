"""`verify` of 2 GiB, against the hashing that model-signing does."""

from functools import partial

import model_signing

import tf_fingerprint_ext as tfe
from benchmarks import models
from benchmarks.harness import MANY_ROUNDS, ROUNDS, medians, report


def verified(path):
    assert tfe.verify(path, strict=True).ok


def sound(path):
    assert tfe.verify(path).ok


def run(root):
    default = model_signing.hashing.Config()
    blake3 = model_signing.hashing.Config().use_file_serialization(hashing_algorithm="blake3")
    for name, tensors in (("32 tensors", 32), ("one tensor", 1)):
        path = models.saved_weights(root, tensors)
        for against, config, most in (("", default, 0.7), (", BLAKE3", blake3, 1.1)):
            works = partial(verified, path), partial(config.hash, path)
            times = medians(*works, rounds=MANY_ROUNDS if config is blake3 else ROUNDS)
            report(f"`verify`, 2 GiB, {name}", f"`model-signing`{against}", *times, most)

    # With no record of ours, `verify` also checks each tensor's CRC and TensorFlow's five hashes.
    plain = models.without_record(models.saved_weights(root, 32), root / "verify-unrecorded")
    times = medians(partial(sound, plain), partial(blake3.hash, plain))
    report(
        "`verify`, 2 GiB, only TensorFlow's fingerprint", "`model-signing`, BLAKE3", *times, None
    )
