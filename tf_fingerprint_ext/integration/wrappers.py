"""Drop-in replacements for TensorFlow's and Keras's functions that save and load."""

import os
from collections.abc import Iterable
from dataclasses import replace
from types import EllipsisType
from typing import Any

from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.fingerprint import KERAS, SAVED_MODEL, Fingerprint, Parents, parse_parents
from tf_fingerprint_ext.integration.flag import current_mode
from tf_fingerprint_ext.integration.loading import Load, Loader, checked_load
from tf_fingerprint_ext.integration.saving import Save, checked_save
from tf_fingerprint_ext.integration.tensorflow_hooks import skips_weights
from tf_fingerprint_ext.memory.loaded_objects import NewKerasModel, NewObject
from tf_fingerprint_ext.models.effect import denied_kinds
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.support.optional import library, tensorflow
from tf_fingerprint_ext.verification.expectations import Expect, parse_expected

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
    """Saves as `tf.saved_model.save` does, and records the fingerprint in `fingerprint.pb`.

    A model that is already in a folder on a disk stays whole until the new one is.

    Args:
        obj: The object to save.
        export_dir: A folder or a URL.
        signatures: As for TensorFlow.
        options: As for TensorFlow.
        parents: The models that this one comes from. Those that `obj` holds a loaded part of are
            added to these.
        reproducible: Whether equal builds must give equal bytes. By default
            TF_FINGERPRINT_REPRODUCIBLE decides.

    Returns:
        The fingerprint, or None if the flag is off or the model could not be recorded.

    Raises:
        FingerprintError: the flag is "strict" and the model could not be recorded, or it could not
            be put in its place. The error then says where it is.
    """
    native = tensorflow("tfe.save").saved_model.save
    return checked_save(
        Save(
            lambda path: native(obj, path, signatures, options),
            export_dir,
            obj,
            parents=_parents(parents, reproducible),
            reproducible=reproducible,
        )
    )


def load(
    export_dir: PathLike,
    tags: Any = None,
    options: Any = None,
    *,
    expect: Expect = ...,
    deny: Deny = ...,
    probe: PathLike | EllipsisType = ...,
    trust: bool = False,
) -> Any:
    """Checks the model, loads it as `tf.saved_model.load` does, and sets `.fingerprint` on it.

    `expect`, `deny` and `probe` are enforced even with `TF_FINGERPRINT=off`. The first two are
    checked from the content, before TensorFlow reads the model.

    Args:
        export_dir: A folder, an archive or a URL.
        tags: As for TensorFlow.
        options: As for TensorFlow.
        expect: A fingerprint, or several of which any one may match.
        deny: The kinds of effect that the model must not have, or "all".
        probe: The path of a probe whose outputs the loaded model must give.
        trust: Lets `expect` match a model that reads a fixed path outside itself.

    Returns:
        The loaded object. Its `fingerprint` is None if the model could not be checked.

    Raises:
        FingerprintMismatchError: the model is damaged, contradicts its record, or is not what the
            arguments, an approved list or the "strict" flag require.
        FingerprintError: an argument is wrong, or a required check could not be made.
    """
    native = tensorflow("tfe.load").compat.v2.saved_model.load
    request = Load(
        lambda path: native(path, tags, options),
        export_dir,
        Loader(SAVED_MODEL),
        NewObject(skips_weights(options)),
    )
    return checked_load(_with_requirements(request, options, expect, deny, probe, trust))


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

    Args:
        model: A Keras model.
        filepath: A `.keras` or HDF5 file, on a disk or at a URL.
        overwrite: If false, Keras asks before it replaces a file.
        *arguments: Passed on to Keras.
        parents: As for `save`.
        reproducible: As for `save`.
        **options: Passed on to Keras.

    Returns:
        The fingerprint. An HDF5 file has no room for a record, so this is its only copy. The result
        is None as for `save`, and if `overwrite` is false and the user keeps the existing file.

    Raises:
        FingerprintMismatchError: Keras left a weight out, and the flag is not "warn". An earlier
            model stays in its place, and the error says where the new file is.
        FingerprintError: as for `save`.
    """
    packages = (cls.__module__.partition(".")[0] for cls in type(model).__mro__)
    package = "tf_keras" if "tf_keras" in packages else "keras"
    native = library(package, "tfe.save_model").models.save_model
    return checked_save(
        Save(
            lambda path: native(model, path, overwrite, *arguments, **options),
            filepath,
            model,
            by_keras=True,
            parents=_parents(parents, reproducible),
            reproducible=reproducible,
            overwrite=overwrite,
        )
    )


def load_model(
    filepath: PathLike,
    *arguments: Any,
    expect: Expect = ...,
    deny: Deny = ...,
    probe: PathLike | EllipsisType = ...,
    trust: bool = False,
    **options: Any,
) -> Any:
    """Loads as `keras.saving.load_model` does, and otherwise behaves as `load`.

    As with `tf.keras`, TF_USE_LEGACY_KERAS=1 selects Keras 2.

    Args:
        filepath: The model's folder, file, archive or URL.
        *arguments: Passed on to Keras.
        expect: As for `load`.
        deny: As for `load`.
        probe: As for `load`.
        trust: As for `load`.
        **options: Passed on to Keras.

    Returns:
        The model, with the attribute `fingerprint`.

    Raises:
        FingerprintMismatchError: as for `load`, or Keras left a weight unrestored.
        FingerprintError: as for `load`.
    """
    legacy = os.environ.get("TF_USE_LEGACY_KERAS") in ("true", "True", "1")
    keras = library("tf_keras" if legacy else "keras", "tfe.load_model")
    folder_kind = SAVED_MODEL if keras.__version__.startswith("2.") else KERAS
    load_options = options.get("options")
    request = Load(
        lambda path: keras.models.load_model(path, *arguments, **options),
        filepath,
        Loader(folder_kind, file_kind_by_suffix=True, by_keras=True, reads_later=True),
        NewKerasModel(skips_weights(load_options)),
    )
    return checked_load(_with_requirements(request, load_options, expect, deny, probe, trust))


def _parents(parents: Parents, reproducible: bool | None) -> tuple[str, ...]:
    """With the flag off, an earlier `save` returned None, and that may well be the parent."""
    return () if current_mode() == "off" and not reproducible else parse_parents(parents)


def _with_requirements(
    request: Load,
    options: Any,
    expect: Expect,
    deny: Deny,
    probe: PathLike | EllipsisType,
    trust: bool,
) -> Load:
    """Parses the arguments now, so that a wrong one costs no load."""
    request = replace(request, expected=parse_expected(expect, trust))
    if deny is not ...:
        request = replace(request, deny=denied_kinds(deny))
    if request.expected and skips_weights(options):
        raise UsageError(
            "`expect` pins the weights too, but `experimental_skip_checkpoint` would not "
            "load them. Drop one of the two."
        )
    if probe is not ...:
        from tf_fingerprint_ext.running.probe_file import read_probe  # Late, as it imports numpy.

        request = replace(request, probe=read_probe(probe))
    return request
