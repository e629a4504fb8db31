"""Drop-in replacements for TensorFlow's and Keras's functions that save and load."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from types import EllipsisType
from typing import Any

from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.fingerprint import KERAS, SAVED_MODEL, Fingerprint, Parents, parse_parents
from tf_fingerprint_ext.integration import tracking
from tf_fingerprint_ext.integration.flag import current_mode
from tf_fingerprint_ext.integration.loading import Loader, guard_load
from tf_fingerprint_ext.integration.memory_checks import LoadCheck, ModelCheck
from tf_fingerprint_ext.integration.saving import Save, guard_save
from tf_fingerprint_ext.integration.tensorflow_hooks import skips_weights
from tf_fingerprint_ext.models.effect import denied_kinds
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.support.optional import library, tensorflow
from tf_fingerprint_ext.verification.pins import Expect, parse_expected

# Only the default means "deny nothing": a None from an unset variable must not.
Deny = str | Iterable[str] | EllipsisType


def save(
    obj: Any,
    export_dir: PathLike,
    signatures: Any = None,
    options: Any = None,
    *,
    parents: Parents = (),
    reproducible: bool | None = None,
) -> Fingerprint | None:
    """Saves as `tf.saved_model.save` does, then records the fingerprint and returns it.

    The IDs of loaded models that `obj` contains become its parents, along with `parents`. With
    `reproducible`, equal builds give equal bytes; by default TF_FINGERPRINT_REPRODUCIBLE decides.
    Returns None if the flag is off, or if it is "warn" and recording failed. The model is saved
    in every case; if its upload fails, the error says where.
    """
    native = tensorflow("tfe.save").saved_model.save
    request = Save(obj, False, _parents(parents, reproducible), reproducible)
    return guard_save(lambda path: native(obj, path, signatures, options), export_dir, request)


def load(
    export_dir: PathLike,
    tags: Any = None,
    options: Any = None,
    *,
    expect: Expect = ...,
    deny: Deny = ...,
    probe: PathLike | EllipsisType = ...,
) -> Any:
    """Checks the model, loads it as `tf.saved_model.load` does, and sets `.fingerprint` on it.

    `expect` is an ID, a pin, or a list of them of which any one may match. `deny` names the kinds
    of effect that the model must not have, or is "all". Both are enforced in every mode, from the
    content, before TensorFlow reads the model. `probe` is the path of a probe whose outputs the
    loaded model must give, also in every mode.

    Raises:
        FingerprintMismatchError: one of them does not hold, or the flag is "strict" and a check
            failed.
    """
    native = tensorflow("tfe.load").compat.v2.saved_model.load
    loader = Loader(SAVED_MODEL)
    return _load(
        lambda path: native(path, tags, options), export_dir, loader, options, expect, deny, probe
    )


def save_model(
    model: Any,
    filepath: PathLike,
    overwrite: bool = True,
    *arguments: Any,
    parents: Parents = (),
    reproducible: bool | None = None,
    **options: Any,
) -> Fingerprint | None:
    """Saves as `keras.saving.save_model` does, and otherwise behaves as `save`.

    An HDF5 file has no room for a record, so its fingerprint is only returned. The result is also
    None if `overwrite` is false and the user keeps the existing file.
    """
    packages = (cls.__module__.partition(".")[0] for cls in type(model).__mro__)
    package = "tf_keras" if "tf_keras" in packages else "keras"
    native = library(package, "tfe.save_model").models.save_model
    request = Save(model, True, _parents(parents, reproducible), reproducible, overwrite)

    def write(path: Any) -> None:
        native(model, path, overwrite, *arguments, **options)

    return tracking.track_save(model, lambda: guard_save(write, filepath, request))


def load_model(
    filepath: PathLike,
    *arguments: Any,
    expect: Expect = ...,
    deny: Deny = ...,
    probe: PathLike | EllipsisType = ...,
    **options: Any,
) -> Any:
    """Loads as `keras.saving.load_model` does, and otherwise behaves as `load`.

    If Keras leaves a weight unrestored, the fingerprint is None; `expect` and "strict" raise.
    As with `tf.keras`, TF_USE_LEGACY_KERAS=1 selects Keras 2.
    """
    legacy = os.environ.get("TF_USE_LEGACY_KERAS") in ("true", "True", "1")
    keras = library("tf_keras" if legacy else "keras", "tfe.load_model")
    folder_kind = SAVED_MODEL if keras.__version__.startswith("2.") else KERAS
    return _load(
        lambda path: keras.models.load_model(path, *arguments, **options),
        filepath,
        Loader(folder_kind, or_by_name=True, by_keras=True, reads_later=True),
        options.get("options"),
        expect,
        deny,
        probe,
    )


def _parents(parents: Parents, reproducible: bool | None) -> tuple[str, ...]:
    """With the flag off, an earlier `save` returned None, and that may well be the parent."""
    return () if current_mode() == "off" and not reproducible else parse_parents(parents)


def _load(
    native: Any,
    path: PathLike,
    loader: Loader,
    options: Any,
    expect: Expect,
    deny: Deny,
    probe: PathLike | EllipsisType,
) -> Any:
    expected = parse_expected(expect)
    denied = frozenset() if deny is ... else denied_kinds(deny)
    if expected and skips_weights(options):
        raise UsageError(
            "`expect` pins the weights too, but `experimental_skip_checkpoint` would not "
            "load them. Drop one of the two."
        )
    check = ModelCheck() if loader.by_keras and not skips_weights(options) else LoadCheck()
    loader = replace(loader, in_memory=check, probe=None if probe is ... else _prober(probe))
    loaded, fingerprint = guard_load(native, path, loader, expected, denied)
    check.mark(loaded, None if skips_weights(options) else fingerprint)
    return loaded


def _prober(file: PathLike) -> Callable[[Any, str, Fingerprint | None], None]:
    """Reads the probe now, so that a wrong one costs no load."""
    from tf_fingerprint_ext.running import probe_file, probing  # Late, as they import numpy.

    return partial(probing.check_probe, probe_file.read_probe(file))
