"""Compares the in-memory weights with the file that they were just saved to or loaded from."""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from tf_fingerprint_ext.errors import Problem
from tf_fingerprint_ext.fingerprint import HDF5, KERAS
from tf_fingerprint_ext.formats.keras_weights import LORA_RANK
from tf_fingerprint_ext.kinds.keras.keras_model import KerasModel
from tf_fingerprint_ext.memory import (
    adapted_state,
    adapters,
    layouts,
    messages,
    tracking,
    unused_weights,
    user_code,
)
from tf_fingerprint_ext.memory import weights as held
from tf_fingerprint_ext.memory.baselines import Baseline, end_fingerprints
from tf_fingerprint_ext.memory.omissions import Omissions, find_omissions
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.scheme.digests import TensorDigest
from tf_fingerprint_ext.support.logs import log
from tf_fingerprint_ext.verification.checking import CheckedFiles


class Comparison(NamedTuple):
    """How a Keras model that was just loaded differs from its file."""

    baseline: Baseline
    omitted: Omissions  # The weights that only the model has.
    unused: list[Problem]  # Those that only the file has.


def compare_with_file(
    model: Any,
    files: CheckedFiles,
    before: Mapping[int, TensorDigest] | None = None,
    may_skip_layers: bool = False,
) -> Comparison:
    """`before` has the digests from before a `load_weights`, by the `id` of each variable.

    A loader that binds by position fails on a layer too many, unless it `may_skip_layers`.
    """
    path, fingerprint = files.place.path, files.verdict.fingerprint
    digests = held.digests_of(held.weights_of(model))
    if before is None and files.tensors is None and _is_filled_by_keras(model):
        # The record was trusted, and the file can stay unparsed.
        return Comparison(Baseline.of_weights(path, fingerprint, digests), Omissions(), [])

    tensors = files.stored_tensors()
    omitted = find_omissions(model, digests, tensors, lambda: files.model, before)
    stored = dict(unused_weights.weights_by_path(model, tensors))
    if may_skip_layers:
        stored.update(unused_weights.weights_by_position(tensors))
    unused = []
    if not omitted.certain and (keys := unused_weights.find_unused(model, digests, stored)):
        unused.append(messages.unused(files.name, files.model, keys))
    for weight in omitted.certain:
        del digests[weight]
    return Comparison(Baseline.of_weights(path, fingerprint, digests), omitted, unused)


def _is_filled_by_keras(model: Any) -> bool:
    """Keras's own layers fail unless `load_model` fills them, once they are built."""
    for layer in held.layers_in(model):
        if not user_code.is_from_keras(type(layer)) or not getattr(layer, "built", False):
            return False
    return True


def omission_problems(
    model: Any, omitted: Omissions, file: str, verb: str, cause: str = ""
) -> list[Problem]:
    """Warns of what may be a constant, and returns the problems that are certain."""
    for doubt in messages.left_out(model, omitted.constants, file or "The file", verb, cause):
        log(logging.WARNING, f"{doubt} {messages.MAY_BE_HARMLESS}")
    return messages.left_out(model, omitted.certain, file or "The file", verb, cause)


def position_problems(
    model: Any, files: CheckedFiles, is_named_by_file: bool = False
) -> list[Problem]:
    """Weights that go to each other's places. A layer that may be only renamed gets a warning."""
    stored = files.findings.model
    if files.place.kind == KERAS and not is_named_by_file and not files.findings.problems:
        stored = files.model  # Its record may have been trusted.
    if not isinstance(stored, KerasModel):
        return []
    pairs = layouts.misbindings(model, stored, is_named_by_file)
    if any(pair.is_swap for pair in pairs):
        return [messages.misbound(files.name, pairs)]
    if pairs:
        log(logging.WARNING, str(messages.misbound(files.name, pairs)))
    return []


def stale_state_problems(model: Any, file: str) -> list[Problem]:
    if layers := adapted_state.stale_layers(model):
        return [messages.stale(file, layers)]
    return []


def adapted_state_problems(model: Any, files: CheckedFiles) -> list[Problem]:
    """`load_weights` leaves the vocabularies and the config in a .keras file unread."""
    if files.place.kind != KERAS or not adapted_state.is_kept_by(model):
        return []
    return other_adapted_state(model, files.model, files.name)


def other_adapted_state(model: Any, stored: Model, file: str) -> list[Problem]:
    if not isinstance(stored, KerasModel):
        return []
    problems = []
    if layers := adapted_state.other_vocabularies(model, stored):
        problems.append(messages.other_vocabulary(file, layers))
    if layers := adapted_state.other_numbers(model, stored):
        problems.append(messages.other_numbers(file, layers))
    return problems


def unsaved_weights(model: Any, stored: Model) -> list[Problem]:
    """What the file lacks. TensorFlow itself refuses a graph that uses an unsaved variable."""
    if stored.place.kind not in (KERAS, HDF5) or not held.is_keras(model):
        return []
    file = stored.place.name or "."
    if LORA_RANK in stored.tensors:
        trained = adapters.trained_outside_adapter(model)
        return [messages.outside_adapter(file, trained)] if trained else []

    digests = held.digests_of(held.weights_of(model))
    omitted = find_omissions(model, digests, stored.tensors, lambda: stored)
    problems = omission_problems(model, omitted, stored.place.name, "lacks")
    problems += stale_state_problems(model, file)
    problems += _unsaved_vocabularies(model, stored, file)
    # Keras itself refuses to run such a layer until it is adapted again.
    if isinstance(stored, KerasModel) and (layers := adapted_state.unsaved_bins(model, stored)):
        log(logging.WARNING, str(messages.unsaved_bins(file, layers)))
    return problems


def _unsaved_vocabularies(model: Any, stored: Model, file: str) -> list[Problem]:
    if stored.place.kind == KERAS:
        garbled = adapted_state.garbled_vocabularies(model)
        return [messages.garbled_vocabulary(file, garbled)] if garbled else []
    layers = adapted_state.learned_vocabularies(model)
    if not layers or _holds_vocabularies(model, stored):
        return []
    problem = messages.unsaved_vocabulary(file, layers)
    if stored.settings() is not None:
        return [problem]
    log(logging.WARNING, str(problem))  # Weights alone never hold one, nor the architecture.
    return []


def _holds_vocabularies(model: Any, stored: Model) -> bool:
    """Keras 2 puts a vocabulary among the weights of the older layout."""
    return not held.is_keras3(model) and layouts.legacy_of(stored) is not None


def check_restored(checkpoint: Any, status: Any, path: str) -> list[Problem]:
    """Warns of a restore of a part, which may be meant, and returns what cannot have been.

    TensorFlow notes which objects a restore has matched, so no weight needs to be hashed.
    """
    matched = getattr(getattr(status, "_checkpoint", None), "object_by_proto_id", None)
    if matched is None:  # There was no checkpoint, or one of TensorFlow 1.
        return []
    overwritten = []
    for part in matched.values():
        overwritten += tracking.with_wrapped(part)
    end_fingerprints(overwritten)

    root = checkpoint._saver._graph_view.root  # It is the checkpoint, unless that was given one.
    restored = {id(held.backing(part)) for part in matched.values() if hasattr(part, "assign")}
    restored.discard(id(checkpoint._save_counter))
    weights = {}
    for weight in [*held.weights_of(checkpoint), *held.weights_of(root)]:
        weights[id(held.backing(weight.variable))] = weight
    problems = []
    if missing := [weight for number, weight in weights.items() if number not in restored]:
        cause = f"did not restore {messages.listed(missing)}"
        problem = Problem(path, messages.WEIGHTS_DIFFER, cause, messages.UNMATCHED)
        if restored:
            log(logging.WARNING, str(problem))
        else:
            problems.append(problem)

    # Keras 2 refreshes its layers after it has read its own checkpoint.
    if getattr(root, "_checkpoint", None) is not checkpoint:
        layers = {id(w.layer): w.layer for w in weights.values() if w.layer is not None}
        for layer in layers.values():
            problems += stale_state_problems(layer, path)
    return list(dict.fromkeys(problems))
