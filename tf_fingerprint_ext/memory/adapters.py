"""Finds what KerasHub leaves out when it saves or loads a LoRA adapter."""

import re
from collections.abc import Iterable
from typing import Any

from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.baselines import baseline_of
from tf_fingerprint_ext.memory.tracking import IdentityMap
from tf_fingerprint_ext.memory.weights import Weight
from tf_fingerprint_ext.scheme.digests import TensorDigest

_FACTOR_KEY = re.compile(rb"lora/([0-9]+)/vars/.*")
_before_training: IdentityMap[TensorDigest] = IdentityMap()  # By variable.


def note_lora_enabled(backbone: Any) -> None:
    for weight, digest in held.digests_of(_watched_weights(backbone)).items():
        _before_training.put(weight.variable, digest)


def trained_outside_adapter(backbone: Any) -> list[Weight]:
    """The weights, other than the adapter's, that have changed since `enable_lora`."""
    baseline = baseline_of(backbone)
    trained = []
    for weight, digest in held.digests_of(_watched_weights(backbone)).items():
        earlier = _before_training.get(weight.variable)
        if earlier is None and baseline is not None:
            earlier = baseline.digest_of(weight.variable)
        if earlier is not None:
            is_trained = digest != earlier
        else:  # We never saw it before. Only a bias of zeros is known to be untrained.
            is_trained = weight.trainable and bool(held.value_of(weight.variable).any())
        if is_trained:
            trained.append(weight)
    return trained


def unused_layers(backbone: Any, keys: Iterable[bytes]) -> set[int]:
    """The numbers of the adapter's layers that a load has skipped, as they are not LoRA layers."""
    stored = {int(match[1]) for key in keys if (match := _FACTOR_KEY.fullmatch(key))}
    return stored - set(backbone._lora_enabled_layers)


def _watched_weights(backbone: Any) -> list[Weight]:
    """All but the adapter and the frozen matrices, which are nearly all of the model's bytes."""
    watched = []
    for weight in held.weights_of(backbone):
        is_small = len(weight.variable.shape) < 2
        if (weight.trainable or is_small) and not held.is_lora_factor(weight.variable):
            watched.append(weight)
    return watched
