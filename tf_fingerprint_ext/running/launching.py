"""Turns a path or an object into runners. The choice of runner is made here alone."""

import contextlib
import importlib
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tf_fingerprint_ext.errors import TRUST_IT, UsageError, problems_raised
from tf_fingerprint_ext.fingerprint import GRAPH_DEF, HDF5, KERAS, OPAQUE, SAVED_MODEL, TFLITE
from tf_fingerprint_ext.graph.ops import FILE_WRITE, NETWORK
from tf_fingerprint_ext.kinds.load_advice import load_advice
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.opaque.names import Format
from tf_fingerprint_ext.kinds.opaque.opaque_model import OpaqueModel
from tf_fingerprint_ext.kinds.reading import read_model, require_unchanged
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.running import (
    function_runner,
    keras_runner,
    lite_runner,
    onnx_runner,
    preset_runner,
)
from tf_fingerprint_ext.running.callable_runner import CallableRunner
from tf_fingerprint_ext.running.runner import RunError, Runners, RunOptions, failing_as
from tf_fingerprint_ext.storage import private
from tf_fingerprint_ext.storage.tree import join
from tf_fingerprint_ext.text import printable, quoted, some


def _load_keras(path: str, options: RunOptions) -> Runners:
    if preset_runner.has_task(path):
        return preset_runner.load(path, options)
    return {None: keras_runner.load(path, options)}


# Each takes the path of a local copy that has been read and checked.
_LOADERS: dict[str, Callable[[str, RunOptions], Runners]] = {
    SAVED_MODEL: function_runner.load_saved_model,
    KERAS: _load_keras,
    HDF5: _load_keras,
    TFLITE: lite_runner.load,
    GRAPH_DEF: function_runner.load_graph,
    OPAQUE: onnx_runner.load,
}


def is_path(given: object) -> bool:
    return isinstance(given, (str, bytes, os.PathLike))


def runnable(given: Any, trust: bool) -> Any:
    """Reads the model at a path, and refuses one that cannot or must not be run."""
    model = read_model(locate(given)) if is_path(given) else given
    if not isinstance(model, Model):
        return model
    path, load = printable(model.place.path), _LOADERS.get(model.place.kind)
    if isinstance(model, OpaqueModel) and model.format not in (Format.ONNX, Format.ORT):
        raise UsageError(
            f"{path} is {model.format.value}, which we cannot run. Give `tfe.compare_outputs` a "
            "function that runs it."
        )
    if load is None or (load is _load_keras and model.settings() is None):
        raise UsageError(
            f"{path} is {kind_of(model.place).title} that holds weights only, so it cannot be "
            "run. Give the whole model, or build it in Python and use `tfe.compare_outputs`."
        )
    if not trust:
        _refuse_unsafe(model)
    return model


def _refuse_unsafe(model: Model) -> None:
    by_keras = model.place.kind != SAVED_MODEL  # We load that with TensorFlow's own loader.
    risks = {
        "holds Python code": model.stored_code(),
        "reads a fixed path outside itself": model.outside_reads(by_keras),
        "can write files or use the network": [
            effect for effect in model.effects() if effect.kind in (FILE_WRITE, NETWORK)
        ],
    }
    for risk, effects in risks.items():
        if effects:
            where = some([str(effect) for effect in effects], 3)
            path = printable(model.place.path)
            raise UsageError(f"{path} was not run, since it {risk}: {where}. {TRUST_IT}")


@contextlib.contextmanager
def launched(model: Any, options: RunOptions) -> Iterator[Runners]:
    """Takes what `runnable` gave. Raises RunError if it does not load."""
    if isinstance(model, Model):
        with problems_raised(model.place.path):
            files = model.snapshot.nearby()  # A private copy lasts as long as this name.
        yield _load(model, private.address_for_tensorflow(files.tree), options)
        return
    with failing_as("cannot be called"):
        runners = _runners_of_object(model, options)
    with contextlib.ExitStack() as stack:
        for runner in runners.values():
            stack.enter_context(runner.state_kept())
        yield runners


def _load(model: Model, folder: str, options: RunOptions) -> Runners:
    place = model.place
    try:
        with failing_as("fails to load"):
            runners = _LOADERS[place.kind](join(folder, place.name), options)
    except RunError as error:
        advice = load_advice(model, "Give their module to --import.")
        raise RunError(f"{error}. {advice}".rstrip(". ")) from error
    require_unchanged(place, model.snapshot.listing, model.files)
    return runners


def _runners_of_object(model: Any, options: RunOptions) -> Runners:
    # Keras 2 loads a SavedModel as a Keras model that has signatures too.
    goes_by_signature = options.signature in (getattr(model, "signatures", None) or ())
    if keras_runner.package_of(model) and not goes_by_signature:
        if preset_runner.is_task(model):
            return preset_runner.runners_of(model)
        return {None: keras_runner.KerasRunner(model)}
    if runners := function_runner.runners_of(model, options):
        return runners
    if callable(model):
        return {None: CallableRunner(model)}
    raise UsageError(
        f"An object of the type {quoted(type(model).__name__)} cannot be run. Give a path, a Keras "
        "model, a loaded SavedModel, a function, or a module with a `tf.function` that has an "
        "`input_signature`."
    )


def custom_objects(modules: Iterable[str]) -> dict[str, Any]:
    """Imports modules, also from the working directory, and gives what they define."""
    found = {}
    for name in modules:
        folder = os.getcwd()
        sys.path.append(folder)
        try:
            module = importlib.import_module(name)
        except Exception as error:
            raise UsageError(
                f"Cannot import {quoted(name)}: {printable(repr(error))}. Give a module's name, "
                "such as my_package.layers, that is installed or in the working directory."
            ) from error
        finally:
            sys.path.remove(folder)
        for key, value in vars(module).items():
            is_code = inspect.isclass(value) or inspect.isfunction(value)
            if is_code and str(value.__module__).partition(".")[0] == name.partition(".")[0]:
                found[key] = value
    return found
