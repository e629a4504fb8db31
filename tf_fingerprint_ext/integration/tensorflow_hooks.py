"""The functions through which TensorFlow saves and loads, and what we do around each."""

import contextlib
import os
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from tf_fingerprint_ext.errors import FingerprintMismatchError, Problem
from tf_fingerprint_ext.fingerprint import CHECKPOINT, OPAQUE, SAVED_MODEL
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.integration import lists_in_force, loader_inputs, loading, saving
from tf_fingerprint_ext.integration.flag import current_mode, mode
from tf_fingerprint_ext.integration.loader_inputs import Deferred, LoaderInput
from tf_fingerprint_ext.integration.loading import Load, Loader
from tf_fingerprint_ext.integration.patching import Call, Coverage, Hook
from tf_fingerprint_ext.integration.saving import Save
from tf_fingerprint_ext.memory import tracking
from tf_fingerprint_ext.memory.checks import check_restored
from tf_fingerprint_ext.memory.destinations import Handles
from tf_fingerprint_ext.memory.loaded_objects import NewNodes
from tf_fingerprint_ext.storage.tree import join
from tf_fingerprint_ext.support import nesting
from tf_fingerprint_ext.support.logs import errors_logged, tolerated
from tf_fingerprint_ext.support.optional import tensorflow

_IN_A_SAVED_MODEL = re.compile(r"(?:(.+?)[/\\]+)?variables[/\\]variables", re.DOTALL)
_opened: tracking.IdentityMap[LoaderInput] = tracking.IdentityMap()


def _is_exempt(kind: str, path: Any) -> bool:
    is_draft = loader_inputs.name_of(path) in (nesting.current().drafts or ())
    return is_draft or loading.is_nested(kind, path) or loading.is_idle()


def hooked_save(call: Call, obj: object, **how: Any) -> Any:
    """Runs a library's save as a checked one. `how` has the other fields of `Save`."""
    if saving.is_nested(call.path) or current_mode() == "off":
        return call.run()
    results = []
    saving.checked_save(Save(lambda path: results.append(call.run_on(path)), call.path, obj, **how))
    return results[0] if results else None


def _tf2_save(call: Call) -> Any:
    return hooked_save(call, call.get("obj"))


def _tf1_save(call: Call) -> Any:
    """The builder refuses a folder that holds anything, so no earlier model is at stake."""
    path = loader_inputs.name_of(call.path._export_dir)
    drafts = nesting.current().drafts
    if drafts is not None:
        drafts.append(path)
        return call.run()
    is_recorded = current_mode() != "off"
    result = call.run()
    if is_recorded:
        saving.record_in_place(path)
    return result


def _estimator_export(call: Call) -> Any:
    """It adds files after its save, and first restores a checkpoint, which can hold no record."""
    if current_mode() == "off":
        return call.run()
    with nesting.within(drafts=[]), mode("warn" if current_mode() == "warn" else "on"):
        path = call.run()
    saving.record_in_place(loader_inputs.name_of(path))
    return path


def _quantize(call: Call) -> Any:
    if loading.is_idle():
        return call.run()
    drafts: list[str] = []
    with nesting.within(drafts=drafts, in_quantizer=True, in_own_graph_import=True):
        if lists_in_force.in_force():  # It reads its input in C++, and returns a model that runs.
            root = loading.checked_load(Load(call.run_on, call.path, Loader(SAVED_MODEL)))
        else:
            root = call.run()
    if drafts and current_mode() != "off":
        tracking.mark_loaded(root, saving.record_in_place(drafts[-1]))
    return root


def skips_weights(options: Any) -> bool:
    return bool(getattr(options, "experimental_skip_checkpoint", False))


def _tf2_load(call: Call) -> Any:
    if loading.is_nested(SAVED_MODEL, call.path):
        return call.run()
    loader = Loader(SAVED_MODEL, reads_later=bool(call.get("filters")))
    load = Load(call.run_on, call.path, loader, NewNodes(skips_weights(call.get("options"))))
    if _is_exempt(SAVED_MODEL, call.path):
        return loading.unchecked_load(load)
    return loading.checked_load(load)


def _tf1_load(call: Call) -> Any:
    if _is_exempt(SAVED_MODEL, call.path):
        return call.run()
    session = Handles([call.get("sess")])
    return loading.checked_load(Load(call.run_on, call.path, Loader(SAVED_MODEL), session))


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

    handles = Handles([opened, call.get("sess")])
    return loading.checked_load(
        Load(load, opened.export_dir, Loader(SAVED_MODEL), handles, source=source)
    )


def as_part_of_saved_model(restore: Load) -> Load:
    """The variables of a SavedModel are checked, and approved, with the rest of it."""
    folder = _saved_model_around(restore.path)
    if folder is None or not any(_exists(join(folder, graph)) for graph in layout.GRAPHS):
        return restore
    return replace(
        restore,
        function=lambda path: restore.function(join(os.fsdecode(path), layout.CHECKPOINT)),
        path=folder,
        loader=replace(restore.loader, kind=SAVED_MODEL),
    )


def _saved_model_around(prefix: Any) -> str | None:
    match = _IN_A_SAVED_MODEL.fullmatch(loader_inputs.name_of(prefix))
    return (match[1] or ".") if match else None


def _exists(path: str) -> bool:
    return bool(tensorflow("A checkpoint").io.gfile.exists(path))


def _restores_unchecked(prefix: Any) -> bool:
    if prefix is None or nesting.current().in_quantizer or _is_exempt(CHECKPOINT, prefix):
        return True
    if loading.is_nested(OPAQUE, prefix):
        return True
    folder = _saved_model_around(prefix)
    return folder is not None and _is_exempt(SAVED_MODEL, folder)


# TensorFlow opens a checkpoint again for each variable that is made after the restore.
_restored_backups: set[str] = set()


def _restore(call: Call) -> Any:
    if nesting.current().in_keras_scratch_file:
        _restored_backups.add(loader_inputs.name_of(call.path))
    if _restores_unchecked(call.path):
        return call.run()
    if _is_gated_v1_checkpoint(call.path):
        return _restore_v1(call)
    load = Load(call.run_on, call.path, Loader(CHECKPOINT, reads_later=True))
    return loading.checked_load(as_part_of_saved_model(load))


def _is_gated_v1_checkpoint(prefix: Any) -> bool:
    """Without an index, TensorFlow reads the files that match the prefix as the V1 format."""
    if not lists_in_force.in_force() or _saved_model_around(prefix):
        return False
    if loader_inputs.needs_copy(prefix):
        return False
    glob, pattern = tensorflow("A checkpoint").io.gfile.glob, loader_inputs.name_of(prefix)
    if _exists(f"{pattern}.index"):
        return False
    with contextlib.suppress(Exception):  # The usual check then refuses it, and says why.
        return not glob(f"{pattern}.index") and bool(glob(pattern))
    return False


def _restore_v1(call: Call) -> Any:
    from tf_fingerprint_ext.integration import opaque_inputs

    pattern = loader_inputs.name_of(call.path)
    checkpoint = Deferred(pattern, partial(opaque_inputs.v1_checkpoint, pattern))
    loader = Loader(OPAQUE, is_repeated=True)
    return loading.checked_load(Load(lambda _: call.run(), checkpoint, loader))


def _import_meta_graph(call: Call) -> Any:
    from tf_fingerprint_ext.integration import opaque_inputs

    given = call.path
    if nesting.current().in_own_graph_import:
        return call.run()

    def load(path: Any) -> Any:
        return call.run_on(path if isinstance(path, str) else given)

    if hasattr(given, "SerializeToString"):
        why = (
            "A MetaGraphDef in memory does not have the bytes of its file, so no approved list can "
            "admit it. Give `import_meta_graph` the path of the file."
        )
        refused = Load(lambda _: call.run(), "<meta_graph>", Loader(OPAQUE), why_unchecked=why)
        return loading.checked_load(refused)
    graph = Deferred(loader_inputs.name_of(given), partial(opaque_inputs.meta_graph, given))
    return loading.checked_load(Load(load, graph, Loader(OPAQUE)))


def _read_checkpoint(call: Call) -> Any:
    """Names what a restore leaves out. The hook further down checks the files."""
    if _restores_unchecked(call.path) or nesting.current().in_keras_scratch_file:
        return call.run()
    status = call.run()
    check_in_memory(call.path, partial(check_restored, call.get("self"), status))
    return status


def check_in_memory(path: Any, find_problems: Callable[[str], list[Problem]]) -> None:
    """Refuses or logs what a load got wrong, where that load is not a `checked_load`."""
    name, problems = loader_inputs.name_of(path), []
    with errors_logged("The restored weights were not checked."):
        problems = find_problems(name)
    if problems:
        with tolerated(current_mode() in ("off", "warn"), "Loading all the same."):
            raise FingerprintMismatchError(name, problems)


def _open_reader(call: Call) -> Any:
    """`tf.train.load_variable` opens the checkpoint anew for each variable."""
    if _restores_unchecked(call.path):
        return call.run()
    if not _exists(f"{loader_inputs.name_of(call.path)}.index"):
        call.run()  # Keras tells a checkpoint from other files by the error that this raises.
    if _is_gated_v1_checkpoint(call.path):
        return _restore_v1(call)
    load = Load(call.run_on, call.path, Loader(CHECKPOINT, reads_later=True, is_repeated=True))
    if loader_inputs.name_of(call.path) in _restored_backups and current_mode() != "off":
        with mode("warn"):  # As the restore itself was checked.
            return loading.checked_load(load)
    return loading.checked_load(as_part_of_saved_model(load))


def _tensorflow(_: str) -> list[Hook]:
    saved = "tensorflow.python.saved_model"
    loaders, folder, itself = f"{saved}.loader_impl", ("export_dir",), ("self",)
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
            required=False,
        ),
        Hook(
            "tensorflow.python.checkpoint.checkpoint",
            "TrackableSaver.restore",
            _restore,
            ("save_path",),
        ),
        Hook(
            "tensorflow.python.training.saver",
            "Saver.restore",
            _restore,
            ("save_path",),
        ),
        Hook(
            "tensorflow.python.training.saver",
            "import_meta_graph",
            _import_meta_graph,
            ("meta_graph_or_file",),
            Coverage.APPROVED_ONLY,
            aliases=("import_meta_graph",),
        ),
        Hook(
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
