"""Drop-in replacements for `tf.saved_model.save` and `tf.saved_model.load`."""

from typing import Any

from tf_fingerprint_ext.fingerprint import Fingerprint, Parents
from tf_fingerprint_ext.integration import guards
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.support.optional import tensorflow
from tf_fingerprint_ext.verification.pins import Expect, parse_expected


def save(
    obj: Any,
    export_dir: PathLike,
    signatures: Any = None,
    options: Any = None,
    *,
    parents: Parents = (),
) -> Fingerprint | None:
    """Saves as `tf.saved_model.save` does, then records the fingerprint and returns it.

    The IDs of loaded models that `obj` contains become its parents, along with `parents`.
    Returns None if the flag is off, or if it is "warn" and recording failed. The model is saved
    in every case.
    """
    native_save = tensorflow("tfe.save").saved_model.save
    return guards.guard_save(
        lambda: native_save(obj, export_dir, signatures, options), obj, export_dir, parents
    )[1]


def load(
    export_dir: PathLike, tags: Any = None, options: Any = None, *, expect: Expect = ...
) -> Any:
    """Checks the model, loads it as `tf.saved_model.load` does, and sets `.fingerprint` on it.

    `expect` pins an ID. It is enforced in every mode, from the content, before TensorFlow reads
    the model.

    Raises:
        FingerprintMismatchError: the pin does not hold, or the flag is "strict" and a check failed.
    """
    pin = parse_expected(expect)
    native_load = tensorflow("tfe.load").compat.v2.saved_model.load
    loaded, fingerprint = guards.guard_load(
        lambda: native_load(export_dir, tags, options), export_dir, options, pin
    )
    guards.mark_loaded(loaded, fingerprint)
    return loaded
