"""Proves that the signatures of two SavedModels compute the same.

Each signature is followed through its calls to a graph of terms, once as each loader would run it.
It is proved if the two models' graphs pair up one to one, with `Identity` and `NoOp` skipped.

Some things get special treatment:

- A variable or table that no signature can write is compared by the value that loading gives it.
  One that can be written needs every signature that writes it to be proved too.
- Each random op is a separate draw, so two draws never equal one draw that is used twice.
- A restore or init op that does more than fill variables and tables must match too.
- All the functions that Grappler may swap for one another are compared.
- A call is kept if it is compiled with XLA, marked not to be inlined, or too frequent to inline.
- TF1 control flow, and a TF1 reference variable that changes, must match edge for edge.

Two models with one pin, the same runtime options in their calls and no effect are proved at once.
"""

from collections.abc import Iterable

from tf_fingerprint_ext.comparison.equivalence.verdicts import Equivalence, SignatureProof
from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.formats import saved_model, wire
from tf_fingerprint_ext.graph import ops
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.kinds.saved_model.folder_model import SavedModel
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.scheme.signatures import callable_signatures
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.support import garbage
from tf_fingerprint_ext.support.arguments import one_or_several
from tf_fingerprint_ext.text import printable, quoted, some

__all__ = ["Equivalence", "SignatureProof", "equivalent", "prove"]

_LITE_MODEL = "model.tflite"
_FROZEN_CAVEAT = (
    "a variable in one model is a constant in the other. TensorFlow rewrites arithmetic on "
    "constants, so results can round differently"
)


@garbage.gc_disabled()
def equivalent(
    old: PathLike, new: PathLike, signatures: str | Iterable[str] = (), ignore_debug: bool = False
) -> Equivalence:
    """Tries to prove that each signature of `old` computes the same in `new`.

    Args:
        old: A SavedModel.
        new: Another.
        signatures: The keys to prove. By default, all of those of `old`.
        ignore_debug: Looks through the ops that only check or print.

    Returns:
        A verdict for each signature. "Not proved" does not mean that the models differ.

    Raises:
        FingerprintMismatchError: a model is incomplete or corrupt.
        FingerprintError: a path is no SavedModel, or `old` lacks one of `signatures`.
    """
    return prove(read_model(locate(old)), read_model(locate(new)), signatures, ignore_debug)


@garbage.gc_disabled()
def prove(
    old: Model, new: Model, signatures: str | Iterable[str] = (), ignore_debug: bool = False
) -> Equivalence:
    """`equivalent` for models that have been read."""
    # Imported here, so that the commands which prove nothing start sooner.
    from tf_fingerprint_ext.comparison.equivalence.proofs import doubts

    old, new = _saved_model(old), _saved_model(new)
    olds, news = _by_tags(old), _by_tags(new)
    wanted = _wanted(signatures, old)
    is_same = _is_same(old, new)
    proofs = []
    for tags, form in olds.items():
        keys = [key for key in _keys(form) if not wanted or _text(key) in wanted]
        frozen: set[bytes] = set()
        if is_same:
            found = dict.fromkeys(keys, "")
        elif tags not in news:
            found = dict.fromkeys(keys, "the new model has no MetaGraph with these tags")
        elif old.pinned.get(_LITE_MODEL) != new.pinned.get(_LITE_MODEL):
            found = dict.fromkeys(keys, f"{_LITE_MODEL} differs, and Serving may run it instead")
        else:
            found, frozen = doubts((old, form), (new, news[tags]), keys, ignore_debug)
        names = tuple(map(_text, tags))
        for key, doubt in found.items():
            caveat = _FROZEN_CAVEAT if key in frozen and not doubt else ""
            proofs.append(SignatureProof(names, _text(key), not doubt, doubt, caveat))
    return Equivalence(tuple(proofs))


def _saved_model(model: Model) -> SavedModel:
    if not isinstance(model, SavedModel):
        raise UsageError(
            f"{printable(model.place.path)} is a model of the kind {quoted(model.place.kind)}, "
            "which has no signatures to prove equivalent. Export both models as SavedModels, or "
            "compare them with plain `diff`."
        )
    return model


def _is_same(old: SavedModel, new: SavedModel) -> bool:
    """A pin leaves out the runtime options of calls, which count where a call is not inlined."""
    if old.fingerprint.pin != new.fingerprint.pin or old.effects():
        return False
    return old.contents.graph == new.contents.graph or len(_options(old) | _options(new)) <= 1


def _options(model: SavedModel) -> set[bytes]:
    found = set()
    for code in (form.code for form in model.forms):
        for node in (node for node in code.nodes() if node.op in ops.CALLS):
            entries = wire.as_map(map(code.library.labeller.entry, node.attrs))
            found.add(entries[b"config_proto"].s if b"config_proto" in entries else b"")
    return found


def _by_tags(model: SavedModel) -> dict[tuple[bytes, ...], CanonicalForm]:
    """Loaders take the first MetaGraph that has the tags."""
    forms: dict[tuple[bytes, ...], CanonicalForm] = {}
    for form in model.forms:
        forms.setdefault(saved_model.tags(form.meta), form)
    return forms


def _keys(form: CanonicalForm) -> list[bytes]:
    """The signatures that Serving or Python offers."""
    objects = form.code.tree.in_file
    held = objects[0].children.get(b"signatures") if objects else None
    return sorted({*callable_signatures(form.meta), *(held.children if held else ())})


def _wanted(signatures: str | Iterable[str], old: SavedModel) -> list[str]:
    wanted = one_or_several(signatures)
    known = sorted({_text(key) for form in _by_tags(old).values() for key in _keys(form)})
    for key in wanted:
        if not isinstance(key, str):
            raise UsageError(f"The key of a signature is text, not {type(key).__name__}.")
        if key not in known:
            choice = f"Choose from {some([*map(quoted, known)], 20)}." if known else "It has none."
            raise UsageError(
                f"{printable(old.place.path)} has no signature {quoted(key)}. {choice}"
            )
    return [key for key in known if key in wanted]


def _text(name: bytes) -> str:
    return name.decode("utf-8", "backslashreplace")
