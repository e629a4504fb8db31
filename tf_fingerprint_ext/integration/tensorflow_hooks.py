"""The functions through which TensorFlow saves and loads, and what we do around each."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from tf_fingerprint_ext.fingerprint import CHECKPOINT, SAVED_MODEL, Fingerprint
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.integration import lists_in_force, loader_inputs, loading, saving, tracking
from tf_fingerprint_ext.integration.flag import current_mode
from tf_fingerprint_ext.integration.loader_inputs import LoaderInput
from tf_fingerprint_ext.integration.loading import Loader, guard_load
from tf_fingerprint_ext.integration.memory_checks import Inspection, LoadCheck, check_restored
from tf_fingerprint_ext.integration.patching import Call, Coverage, Hook
from tf_fingerprint_ext.integration.runtime import tolerated
from tf_fingerprint_ext.integration.saving import Save
from tf_fingerprint_ext.storage.tree import join
from tf_fingerprint_ext.support.optional import tensorflow
from tf_fingerprint_ext.verification.policy import Policy

_IN_A_SAVED_MODEL = re.compile(r"(?:(.+?)[/\\]+)?variables[/\\]variables", re.DOTALL)
_opened: tracking.IdentityMap[LoaderInput] = tracking.IdentityMap()


@dataclass(frozen=True)
class _Drafts:
    """The folders that a tool has saved with TensorFlow's builder, and will go on writing to."""

    makes_checkpoints: bool
    paths: list[str] = field(default_factory=list)


_drafts: ContextVar[_Drafts | None] = ContextVar("drafts", default=None)


@contextlib.contextmanager
def _drafting(makes_checkpoints: bool) -> Iterator[list[str]]:
    drafts = _Drafts(makes_checkpoints)
    token = _drafts.set(drafts)
    try:
        yield drafts.paths
    finally:
        _drafts.reset(token)


def _is_exempt(kind: str, path: Any) -> bool:
    drafts = _drafts.get()
    is_draft = drafts is not None and loader_inputs.name_of(path) in drafts.paths
    return is_draft or loading.is_nested(kind, path) or loading.is_idle()


def hooked_save(call: Call, save: Save) -> Any:
    if saving.is_nested(call.path) or current_mode() == "off":
        return call.run()
    results = []
    run = partial(saving.guard_save, lambda p: results.append(call.run_on(p)), call.path, save)
    if save.by_keras:
        tracking.track_save(save.obj, run)
    else:
        run()
    return results[0] if results else None


def _tf2_save(call: Call) -> Any:
    return hooked_save(call, Save(call.get("obj")))


def _tf1_save(call: Call) -> Any:
    path = loader_inputs.name_of(call.path._export_dir)
    if drafts := _drafts.get():
        drafts.paths.append(path)
        return call.run()
    is_recorded = current_mode() != "off"
    result = call.run()
    if is_recorded:
        saving.record_saved(path, Save(None))
    return result


def _estimator_export(call: Call) -> Any:
    if not call.get("assets_extra") or current_mode() == "off":
        return call.run()
    with _drafting(makes_checkpoints=False):
        path = call.run()
    saving.record_saved(loader_inputs.name_of(path), Save(None))
    return path


def _quantize(call: Call) -> Any:
    if loading.is_idle():
        return call.run()
    with _drafting(makes_checkpoints=True) as drafts:
        if lists_in_force.in_force():  # It reads its input in C++, and returns a model that runs.
            root, _ = guard_load(call.run_on, call.path, Loader(SAVED_MODEL))
        else:
            root = call.run()
    if drafts and current_mode() != "off":
        tracking.mark_loaded(root, saving.record_saved(drafts[-1], Save(None)))
    return root


def skips_weights(options: Any) -> bool:
    return bool(getattr(options, "experimental_skip_checkpoint", False))


def _tf2_load(call: Call) -> Any:
    if loading.is_nested(SAVED_MODEL, call.path):
        return call.run()
    check = LoadCheck()
    if _is_exempt(SAVED_MODEL, call.path):
        nodes, fingerprint = call.run(), None
    else:
        loader = Loader(SAVED_MODEL, reads_later=bool(call.get("filters")), in_memory=check)
        nodes, fingerprint = guard_load(call.run_on, call.path, loader)
    others = (node for name, node in nodes.items() if name != "root")
    found = None if skips_weights(call.get("options")) else fingerprint
    check.mark(nodes.get("root"), found, *others)
    return nodes


def _tf1_load(call: Call) -> Any:
    if _is_exempt(SAVED_MODEL, call.path):
        return call.run()
    meta, fingerprint = guard_load(call.run_on, call.path, Loader(SAVED_MODEL))
    for holder in (call.get("sess"), meta):
        tracking.remember(holder, fingerprint)
    return meta


def _tf1_open(call: Call) -> Any:
    """A `SavedModelLoader` parses the graph now, so its `load` must check the files as of now."""
    if not _is_exempt(SAVED_MODEL, call.path):
        with contextlib.suppress(Exception):  # TensorFlow or `load` will say what is wrong.
            source = loader_inputs.find(call.path, SAVED_MODEL)
            _opened.put(call.get("self"), source)
            return call.run_on(source.argument)
    return call.run()


def _tf1_load_opened(call: Call) -> Any:
    opened, source = call.path, _opened.get(call.path)
    if _is_exempt(SAVED_MODEL, opened.export_dir):
        return call.run()

    def load(path: Any) -> Any:
        if source is None:  # Its graph may be older than the files that were checked.
            opened.__init__(path)
        return call.run()

    meta, fingerprint = guard_load(load, opened.export_dir, Loader(SAVED_MODEL), source=source)
    for holder in (opened, call.get("sess"), meta):
        tracking.remember(holder, fingerprint)
    return meta


def guard_restore(
    restore: Callable[[Any], Any], prefix: Any, loader: Loader
) -> tuple[Any, Fingerprint | None]:
    """The variables of a SavedModel are checked, and approved, as a part of it."""
    folder = _saved_model_around(prefix)
    if folder is None or not any(
        _exists(join(folder, g)) for g in (layout.GRAPH, layout.TEXT_GRAPH)
    ):
        return guard_load(restore, prefix, loader)
    return guard_load(
        lambda path: restore(join(os.fsdecode(path), layout.CHECKPOINT)),
        folder,
        replace(loader, kind=SAVED_MODEL),
    )


def _saved_model_around(prefix: Any) -> str | None:
    match = _IN_A_SAVED_MODEL.fullmatch(loader_inputs.name_of(prefix))
    return (match[1] or ".") if match else None


def _exists(path: str) -> bool:
    return bool(tensorflow("A checkpoint").io.gfile.exists(path))


def _restores_unchecked(prefix: Any) -> bool:
    folder, drafts = _saved_model_around(prefix), _drafts.get()
    if prefix is None or (drafts and drafts.makes_checkpoints):
        return True
    return _is_exempt(CHECKPOINT, prefix) or (
        folder is not None and _is_exempt(SAVED_MODEL, folder)
    )


def _restore(call: Call, matches_names: bool = False) -> Any:
    if _restores_unchecked(call.path):
        return call.run()
    loader = Loader(CHECKPOINT, matches_names=matches_names, reads_later=True)
    return guard_restore(call.run_on, call.path, loader)[0]


def _read_checkpoint(call: Call) -> Any:
    """Names what a restore leaves out. The hook further down checks the files."""
    if _restores_unchecked(call.path) or tracking.is_paused():
        return call.run()
    status = call.run()
    with tolerated(True, "The restored weights were not checked."):
        check_restored(call.get("self"), status, loader_inputs.name_of(call.path))
    return status


_last_inspected: dict[tuple[object, ...], Inspection] = {}


def _inspect_once(source: LoaderInput, policy: Policy) -> Inspection:
    """`tf.train.load_variable` opens the checkpoint anew for each variable."""
    place = source.place
    key = (place.tree.address, place.name, policy, *source.snapshot.listing.items())
    examined = _last_inspected.get(key) or loading.inspect(source, policy)
    _last_inspected.clear()
    _last_inspected[key] = examined
    return examined


def _open_reader(call: Call) -> Any:
    if _restores_unchecked(call.path):
        return call.run()
    if not _exists(f"{loader_inputs.name_of(call.path)}.index"):
        call.run()  # Keras tells a checkpoint from other files by the error that this raises.
    loader = Loader(CHECKPOINT, reads_later=True, inspect=_inspect_once)
    return guard_restore(call.run_on, call.path, loader)[0]


def _tensorflow(_: str) -> list[Hook]:
    saved = "tensorflow.python.saved_model"
    loaders, folder, itself = f"{saved}.loader_impl", ("export_dir",), ("self",)
    restorer = partial(Hook, coverage=Coverage.EVERY_KIND)
    return [
        Hook(f"{saved}.save", "save_and_return_nodes", _tf2_save, folder),
        Hook(f"{saved}.builder_impl", "_SavedModelBuilder.save", _tf1_save, itself),
        Hook(f"{saved}.load", "load_partial", _tf2_load, folder, aliases=("load_partial",)),
        Hook(loaders, "load", _tf1_load, folder, aliases=("load",)),
        Hook(loaders, "SavedModelLoader.__init__", _tf1_open, folder),
        Hook(loaders, "SavedModelLoader.load", _tf1_load_opened, itself),
        Hook(
            "tensorflow.compiler.mlir.quantization.tensorflow.python.quantize_model",
            "quantize",
            _quantize,
            ("saved_model_path",),
            required=False,
            aliases=("quantize_saved_model",),
        ),
        Hook(
            "tensorflow.python.checkpoint.checkpoint",
            "Checkpoint.read",
            _read_checkpoint,
            ("save_path",),
            Coverage.KERAS_FILES,
            required=False,
        ),
        restorer(
            "tensorflow.python.checkpoint.checkpoint",
            "TrackableSaver.restore",
            _restore,
            ("save_path",),
        ),
        restorer(
            "tensorflow.python.training.saver",
            "Saver.restore",
            partial(_restore, matches_names=True),
            ("save_path",),
        ),
        restorer(
            "tensorflow.python.training.py_checkpoint_reader",
            "NewCheckpointReader",
            _open_reader,
            ("filepattern",),
            aliases=("NewCheckpointReader",),
        ),
    ]


def _estimator(package: str) -> list[Hook]:
    module, name = f"{package}.python.estimator.estimator", "Estimator._export_all_saved_models"
    return [Hook(module, name, _estimator_export, ("export_dir_base",), required=False)]


BY_MODULE = {"tensorflow": _tensorflow, "tensorflow_estimator": _estimator}
