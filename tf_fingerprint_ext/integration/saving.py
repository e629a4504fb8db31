"""What happens around one save, whichever library's call it is."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from absl import logging

from tf_fingerprint_ext.errors import FingerprintError, StorageError
from tf_fingerprint_ext.fingerprint import SAVED_MODEL, Fingerprint
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.integration import loader_inputs, tracking
from tf_fingerprint_ext.integration.flag import current_mode, is_on
from tf_fingerprint_ext.integration.memory_checks import check_saved
from tf_fingerprint_ext.integration.ordering import fix_order
from tf_fingerprint_ext.integration.runtime import log, tolerated
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.models.records import Recorded
from tf_fingerprint_ext.publishing.reproducible import NotReproducibleError, record_reproducibly
from tf_fingerprint_ext.publishing.uploading import upload_model
from tf_fingerprint_ext.storage import mlflow_uris, paths
from tf_fingerprint_ext.storage.tree import Entry, Listing
from tf_fingerprint_ext.support import collector
from tf_fingerprint_ext.text import printable
from tf_fingerprint_ext.verification.event_log import log_event
from tf_fingerprint_ext.verification.fingerprints import record

_REPRODUCIBLE = "TF_FINGERPRINT_REPRODUCIBLE"
_NO_FINGERPRINT = "The model is saved, but has no fingerprint."
_OLD_IS_BROKEN = (
    "The older model there may have lost files to this save. Take it for broken, and save again."
)

# The paths being saved to in this thread. Hooks nest, and the outermost does the work.
_in_progress: ContextVar[frozenset[str]] = ContextVar("saves_in_progress", default=frozenset())


@dataclass(frozen=True)
class Save:
    """One save, as its caller asked for it."""

    obj: object
    by_keras: bool = False  # Whether Keras picks the kind. Otherwise it is a SavedModel.
    parents: tuple[str, ...] = ()
    reproducible: bool | None = None  # None leaves it to the environment.
    overwrite: bool = True  # If False, Keras asks the user, and may save nothing.

    def wants_equal_bytes(self) -> bool:
        if self.reproducible is None:
            return current_mode() != "off" and is_on(_REPRODUCIBLE)
        return bool(self.reproducible)


def is_nested(given: Any) -> bool:
    return loader_inputs.name_of(given) in _in_progress.get()


def guard_save(write: Callable[[Any], object], given: Any, save: Save) -> Fingerprint | None:
    """Calls `write` on the path `given`, or on a folder to upload from, and records the model."""
    is_recorded = save.wants_equal_bytes() or current_mode() != "off"
    if is_recorded:
        fix_order(save.obj)
    text = loader_inputs.name_of(given)
    if mlflow_uris.is_uri(text):
        raise mlflow_uris.read_only(text)
    if not isinstance(given, (str, bytes, os.PathLike)) or text.startswith("hf://"):
        _run(write, given)  # A stream, an upload by Keras, or something that it will refuse.
        return None
    if save.by_keras and paths.scheme_of(text) == "file":  # Keras would make a folder "file:".
        folder_of_file, name = paths.file_at(text)
        given = text = os.path.join(folder_of_file.address, name)
    if _goes_through_a_copy(text, save):
        return _save_and_upload(write, text, save, is_recorded)
    if not is_recorded:
        _run(write, given)
        return None
    if not save.by_keras and (folder := loader_inputs.behind_link(text)):
        given = text = folder  # A link that is switched must not make us record another model.
    before = _state(text, save)
    try:
        _run(write, given)
    except BaseException:
        if layout.GRAPH in before and paths.scheme_of(text) not in ("", "file"):
            log(logging.ERROR, f"The save to {printable(text)} failed. {_OLD_IS_BROKEN}")
        raise
    after = _state(text, save)
    if not save.overwrite and before and after == before:
        return None  # Nothing was saved, and to record what is there would bless any damage.
    if save.by_keras and layout.GRAPH in before and before[layout.GRAPH] == after.get(layout.GRAPH):
        with tolerated(current_mode() != "strict", _NO_FINGERPRINT):
            cause = f"{printable(text)} also holds a SavedModel, which the folder stands for"
            raise FingerprintError(f"{cause}. Save to a folder of its own.")
        return None
    return record_saved(text, save, before.get(layout.RECORD) != after.get(layout.RECORD))


def _run(write: Callable[[Any], object], path: Any) -> None:
    token = _in_progress.set(_in_progress.get() | {loader_inputs.name_of(path)})
    try:
        write(path)
    finally:
        _in_progress.reset(token)


def _goes_through_a_copy(text: str, save: Save) -> bool:
    if paths.scheme_of(text) in ("", "file"):
        return False
    return save.by_keras or save.wants_equal_bytes() or not paths.tensorflow_opens(text)


def _state(text: str, save: Save) -> Listing:
    """The entries of the files that any save to this path writes, as far as they can be read."""
    entries: dict[str, Entry | None] = {}
    try:
        tree = paths.tree_at(text)
        entries[layout.RECORD] = tree.entry(layout.RECORD)
        entries[layout.GRAPH] = tree.entry(layout.GRAPH)
        if not save.overwrite:
            folder, name = paths.file_at(text)
            entries["config.json"] = folder.at(name).entry("config.json")
            entries[""] = folder.entry(name)
    except FingerprintError:  # The library has its own error for such a path.
        pass
    return {name: entry for name, entry in entries.items() if entry}


@collector.paused()
def record_saved(
    text: str, save: Save, native_is_fresh: bool = False, logs: bool = True
) -> Fingerprint | None:
    """Records a model that has just been saved. The model stays as it is if that fails."""
    tolerate = current_mode() != "strict" and not save.reproducible
    with tolerated(tolerate, _NO_FINGERPRINT):
        place = _saved_place(text, save)
        fingerprint, model, notes = _record(place, save, native_is_fresh)
        for note in (*model.notes(), *notes):
            log(logging.WARNING, f"{printable(place.path)}: {note}")
        if logs:
            log_event("saved", text, fingerprint.pin)
        check_saved(save.obj, model, current_mode() == "strict")
        return fingerprint
    return None


def _saved_place(text: str, save: Save) -> Place:
    return locate(text) if save.by_keras else Place(SAVED_MODEL, paths.tree_at(text))


def _record(place: Place, save: Save, native_is_fresh: bool) -> Recorded:
    def parents_of(model: Model) -> Iterable[str]:
        functions = {name for form in model.forms for name in form.code.library.described}
        return tracking.parents_of(save.obj, functions).union(save.parents)

    if save.wants_equal_bytes():
        try:
            if place.tree.local_path is None:  # TensorFlow 1's builder cannot be sent elsewhere.
                raise NotReproducibleError("Only a save to a disk gets reproducible bytes here.")
            return record_reproducibly(place, parents_of)
        except NotReproducibleError as error:
            if save.reproducible:
                raise
            log(logging.WARNING, str(error))
            if error.result:
                return error.result
    if not kind_of(place).holds_record:
        model = read_model(place)
        return Recorded(model.fingerprint, model, [])
    return record(place, True, parents_of, native_is_fresh)


def _save_and_upload(
    write: Callable[[Any], object], url: str, save: Save, is_recorded: bool
) -> Fingerprint | None:
    target = paths.tree_at(url)  # An unknown scheme or a missing client shows before the work.
    if not save.overwrite and target.entry("") and not _may_overwrite(url):
        return None
    # Not a private tree: this folder must outlive the process if the upload fails.
    folder = tempfile.mkdtemp(prefix="tf-fingerprint-save-")
    local = os.path.join(folder, target.split()[1] if save.by_keras else "model")
    try:
        _run(write, local)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    fingerprint, failure = None, None
    older = _state(url, replace(save, overwrite=False))
    with _kept_on_failure(local, url, layout.GRAPH in older or "config.json" in older):
        try:
            fingerprint = record_saved(local, save, True, logs=False) if is_recorded else None
        except Exception as error:  # As on a disk, the model is saved all the same.
            failure = error
        for warning in upload_model(_saved_place(local, save), url):
            log(logging.WARNING, warning)
    shutil.rmtree(folder, ignore_errors=True)
    if failure:
        raise failure
    if fingerprint:
        log_event("saved", url, fingerprint.pin)
    return fingerprint


def _may_overwrite(url: str) -> bool:
    """Keras asks this itself, but sees only the empty local folder."""
    return input(f"{printable(url)} already exists - overwrite? [y/n]").strip().lower() == "y"


@contextlib.contextmanager
def _kept_on_failure(local: str, url: str, mixes_files: bool) -> Iterator[None]:
    where = printable(f"The model has not reached {url}, but is saved at {local}")
    where = f"{_OLD_IS_BROKEN} {where}" if mixes_files else where
    try:
        yield
    except Exception as error:
        raise StorageError(f"{error} {where}") from error
    except BaseException:
        log(logging.ERROR, where)
        raise
