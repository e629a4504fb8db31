"""One checked save, whichever library's call it is. Start at `checked_save`."""

import logging
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf_fingerprint_ext.errors import (
    FingerprintMismatchError,
    Problem,
    problems_raised,
)
from tf_fingerprint_ext.fingerprint import KERAS, SAVED_MODEL, Fingerprint
from tf_fingerprint_ext.integration import loader_inputs
from tf_fingerprint_ext.integration.flag import current_mode, is_on
from tf_fingerprint_ext.integration.ordering import fix_order
from tf_fingerprint_ext.kinds.keras import keras_record
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.memory import tracking
from tf_fingerprint_ext.memory.checks import unsaved_weights
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.models.records import Recorded
from tf_fingerprint_ext.normalizing.in_place import NotReproducibleError, record_reproducibly
from tf_fingerprint_ext.publishing import placing
from tf_fingerprint_ext.publishing.placing import Draft
from tf_fingerprint_ext.storage import mlflow_uris, paths, replacing
from tf_fingerprint_ext.storage.tree import Tree
from tf_fingerprint_ext.support import garbage, nesting
from tf_fingerprint_ext.support.logs import log, tolerated
from tf_fingerprint_ext.text import printable
from tf_fingerprint_ext.verification.event_log import log_event
from tf_fingerprint_ext.verification.fingerprints import record
from tf_fingerprint_ext.verification.policy import is_known_fault

_REPRODUCIBLE = "TF_FINGERPRINT_REPRODUCIBLE"
_NO_FINGERPRINT = "The model is saved, but has no fingerprint."


@dataclass(frozen=True)
class Save:
    """One save, as its caller asked for it."""

    function: Callable[[Any], object]  # The library's, which takes the path.
    path: Any
    obj: object
    by_keras: bool = False  # Whether Keras picks the kind. Otherwise it is a SavedModel.
    parents: tuple[str, ...] = ()
    reproducible: bool | None = None  # None leaves it to the environment.
    overwrite: bool = True  # If False, the user is asked first.
    weights_only: bool = False
    is_partial: bool = False  # Whether the caller has asked Keras to leave some weights out.

    def wants_equal_bytes(self) -> bool:
        if self.reproducible is None:
            return not self.weights_only and current_mode() != "off" and is_on(_REPRODUCIBLE)
        return bool(self.reproducible)


@dataclass(frozen=True)
class _Outcome:
    """What the check of a model that was just saved has found."""

    fingerprint: Fingerprint | None = None
    damage: tuple[Problem, ...] = ()
    missing: tuple[Problem, ...] = ()  # The weights that the library left out.
    failure: Exception | None = None  # Why a model that may be sound has no record.


def checked_save(save: Save) -> Fingerprint | None:
    """Has the library save beside the target, checks and records that, and puts it in place.

    Raises:
        FingerprintMismatchError: the new model is not whole. The target is as it was.
        FingerprintError: it could not be put in place or, under "strict", recorded.
    """
    is_recorded = save.wants_equal_bytes() or current_mode() != "off"
    if is_recorded and not save.by_keras:
        fix_order(save.obj)
    path = loader_inputs.name_of(save.path)
    target = _target_of(save, is_recorded)
    if target is None:
        _call_library(save, save.path)
        is_remote_folder = paths.scheme_of(path) and not save.by_keras
        return _record_where_saved(save, path) if is_recorded and is_remote_folder else None
    if not save.overwrite and target.entry("") and not _may_overwrite(path):
        return None

    name = paths.file_at(path)[1] if save.by_keras else "model"
    disk_path = Path(target.local_path) if target.local_path else None
    with replacing.stage_for(disk_path, name) as stage:
        _call_library(save, str(stage.path))
        with placing.draft_in(stage, target, save.by_keras) as draft:
            outcome = _check_and_record(save, draft) if is_recorded else _Outcome()
        _refuse_if_incomplete(outcome, draft)
        for warning in placing.put_in_place(draft):
            log(logging.WARNING, warning)
    return _conclude(save, path, outcome)


def is_nested(path: Any) -> bool:
    return loader_inputs.name_of(path) in nesting.current().saves


def record_in_place(path: str) -> Fingerprint | None:
    """Records a SavedModel that was written where it belongs, as TensorFlow 1's builder does."""
    return _record_where_saved(Save(lambda _: None, path, None), path)


def _target_of(save: Save, is_recorded: bool) -> Tree | None:
    """Where the model goes from the stage. None means that the library writes there itself."""
    path = loader_inputs.name_of(save.path)
    if mlflow_uris.is_uri(path):
        raise mlflow_uris.read_only(path)
    is_a_path = isinstance(save.path, (str, bytes, os.PathLike)) and path and "\0" not in path
    if not is_a_path or path.startswith("hf://"):
        return None  # A stream, an upload by Keras, or something that the library will refuse.
    if paths.scheme_of(path) in ("", "file"):
        target = placing.target_on_disk(path, save.by_keras)
        # Given a file URL, Keras would make a folder "file:".
        needs_us = is_recorded or (save.by_keras and paths.scheme_of(path))
        return target if needs_us and replacing.can_replace(Path(target.address)) else None
    target = paths.tree_at(path)  # An unknown scheme or a missing client shows before the work.
    if save.by_keras or save.wants_equal_bytes() or not paths.tensorflow_opens(path):
        return target  # Only a file on a disk can be rewritten, or written by Keras.
    # An upload that fails leaves the new model on our disk, where TensorFlow would leave neither.
    if is_recorded and placing.holds_a_folder_model(target) and not _has_remote_workers():
        return target
    return None


def _has_remote_workers() -> bool:
    """They write their own shards, and cannot reach our disk."""
    devices = sys.modules["tensorflow"].config.list_logical_devices()
    return any("/job:" in device.name and "/job:localhost" not in device.name for device in devices)


def _may_overwrite(path: str) -> bool:
    """Keras asks this itself, but sees only the empty stage."""
    while True:
        answer = input(f"{printable(path)} already exists - overwrite? [y/n]").strip().lower()
        if answer in ("y", "n"):
            return answer == "y"


def _call_library(save: Save, path: Any) -> None:
    with nesting.within(saves=nesting.current().saves | {loader_inputs.name_of(path)}):
        save.function(path)
    if save.by_keras and not save.weights_only:
        # The last Keras file is no parent of this one, which so often overwrites it.
        tracking.note_save(save.obj, model_id=None)


def _record_where_saved(save: Save, path: str) -> Fingerprint | None:
    try:
        place = Place(SAVED_MODEL, paths.tree_at(path))
        outcome = _Outcome(_record(save, place, None, is_fresh=False))
    except Exception as error:
        outcome = _Outcome(failure=error)
    return _conclude(save, path, outcome)


@garbage.gc_disabled()
def _check_and_record(save: Save, draft: Draft) -> _Outcome:
    """It never raises, since nothing of ours, not even a bug, may cost the user a save."""
    try:
        place = draft.require_place()
        model = None
        if place.kind != SAVED_MODEL:  # TensorFlow refuses a graph that uses an unsaved variable.
            with nesting.within(in_check_of_save=True):
                model = read_model(place)
            is_exempt = save.is_partial or nesting.current().in_keras_scratch_file
            if not is_exempt and (missing := unsaved_weights(save.obj, model)):
                return _Outcome(missing=tuple(missing))
        if save.weights_only:
            return _Outcome()
        return _Outcome(_record(save, place, model, is_fresh=True))
    except FingerprintMismatchError as error:
        faults = filter(is_known_fault, error.problems)
        in_new_files = [fault for fault in faults if fault.file not in draft.earlier.user_files]
        return _Outcome(damage=tuple(in_new_files), failure=error)
    except Exception as error:
        return _Outcome(failure=error)


def _record(save: Save, place: Place, model: Model | None, is_fresh: bool) -> Fingerprint:
    """`model` is what is at `place`, if it has been read already."""

    def parents_of(stored: Model) -> Iterable[str]:
        functions = {name for form in stored.forms for name in form.code.library.described}
        return tracking.parents_of(save.obj, functions, save.by_keras).union(save.parents)

    recorded: Recorded | None = None
    if save.wants_equal_bytes():
        try:
            if place.tree.local_path is None:  # TensorFlow 1's builder cannot be sent elsewhere.
                raise NotReproducibleError("Only a save to a disk gets reproducible bytes here.")
            recorded = record_reproducibly(place, parents_of)
        except NotReproducibleError as error:
            if save.reproducible:
                raise
            log(logging.WARNING, str(error))
            recorded = error.result
    if recorded is None:
        if model is None:
            recorded = record(place, force=True, parents_of=parents_of, is_fresh=is_fresh)
        elif place.kind == KERAS:
            with problems_raised(place.path, place.name or "."):
                recorded = keras_record.record_model(
                    model, model.snapshot, force=True, parents_of=parents_of
                )
        else:
            recorded = Recorded(model.fingerprint, model, [])
    for note in (*recorded.model.notes(), *recorded.notes):
        log(logging.WARNING, f"{printable(place.path)}: {note}")
    return recorded.fingerprint


def _refuse_if_incomplete(outcome: _Outcome, draft: Draft) -> None:
    """Under "warn", lost weights are only logged. Damaged files never replace a model."""
    problems = [*outcome.damage, *outcome.missing]
    if current_mode() in ("off", "warn"):
        for problem in outcome.missing:
            log(logging.WARNING, f"The model is saved, but not all of it. {problem}")
        problems = list(outcome.damage) if draft.replaces_something else []
    if problems:
        kept = replacing.keep(draft.stage, "incomplete").path
        cause = f"was not put at {draft.target.path}, which is as it was"
        problems.append(Problem(".", "not-saved", cause, f"What was written is kept at {kept}"))
        raise FingerprintMismatchError(draft.target.path, problems)


def _conclude(save: Save, path: str, outcome: _Outcome) -> Fingerprint | None:
    """The model is in its place by now, whatever this raises."""
    if outcome.failure:
        with tolerated(current_mode() != "strict" and not save.reproducible, _NO_FINGERPRINT):
            raise outcome.failure
    if outcome.fingerprint:
        log_event("saved", path, outcome.fingerprint.pin)
        if outcome.fingerprint.kind == KERAS:  # It is a parent of later exports.
            tracking.note_save(save.obj, outcome.fingerprint.id)
    return outcome.fingerprint
