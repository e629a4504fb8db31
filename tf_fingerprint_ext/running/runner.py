"""What a model that is ready to run must offer, whichever library runs it."""

import abc
import contextlib
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.text import printable, quoted, shape_text, some

TOLERANCE = 1e-4
# Sound conversions to float16 and to int8 differ from their source by up to 3e-3 and 7e-2.
FLOAT16_TOLERANCE, COARSE_TOLERANCE = 1e-2, 0.1
STRING = "string"
_DEFAULT_SIGNATURE = "serving_default"
_MOST_CHARACTERS = 400

# The inputs or the outputs of one call. A string tensor is an array of `bytes` objects.
Batch = dict[str, Array]
# The keys of a model's lookup tables, each with what it stands for there.
Vocabulary = set[tuple[bytes | int, object]]


class RunError(FingerprintError):
    """A model did not load, or did not run. The text follows the model's name in a sentence."""


@dataclass(frozen=True)
class RunOptions:
    signature: str | None = None  # The one that must be run.
    preferred: str | None = None  # The one to run if the model has it.
    custom_objects: Mapping[str, Any] = field(default_factory=dict)
    trust: bool = False  # Whether Python code that the model holds may run.
    is_reference: bool = False  # Whether the other side is held against this one.


class Runner(abc.ABC):
    inputs: tuple[TensorSpec, ...] | None = None  # None if the model does not state them.
    aliases: Mapping[str, str] = {}  # For each input, the name that an export gives it.
    signature: str | None = None
    tolerance = TOLERANCE  # What the precision of its numbers calls for.
    notes: tuple[str, ...] = ()
    libraries: Mapping[str, str]  # The version of each one that runs it.

    @abc.abstractmethod
    def call(self, batch: Batch) -> Batch:
        """`batch` has the names and dtypes of `inputs`."""

    def likely_inputs(self) -> tuple[TensorSpec, ...] | None:
        return self.inputs

    def table_sizes(self) -> Collection[int]:
        """The first dimension of each tensor that an id might index."""
        return ()

    def vocabulary(self) -> Vocabulary:
        return set()

    def ranges(self) -> Mapping[str, tuple[float, float]]:
        """The values for which each quantized input was calibrated."""
        return {}

    def state_kept(self) -> contextlib.AbstractContextManager[None]:
        """Undoes what the calls within do to the model."""
        return contextlib.nullcontext()

    def run(self, batch: Batch, is_generated: bool) -> Batch:
        """As `call`, but it converts dtypes, suits a fixed batch size, and raises RunError.

        A library's error often quotes the value that it failed on, so its text is given only for
        generated inputs.
        """
        specs = self.inputs or ()
        fed = {spec.name: converted(batch[spec.name], spec) for spec in specs} or batch
        size, rows = fixed_batch_size(specs), row_count(fed)
        with failing_as("fails to run", shows_text=is_generated):
            if not size or not rows or size == rows:
                return self.call(fed)
            # The last call is filled up with the first rows, whose outputs are then dropped.
            picks = np.resize(np.arange(rows), (-(-rows // size), size))
            parts = [self.call({name: fed[name][pick] for name in fed}) for pick in picks]
        if row_count(parts[0]) != size:
            raise RunError(f"takes a first axis of {size}, and was given one of {rows}")
        return {name: np.concatenate([part[name] for part in parts])[:rows] for name in parts[0]}


@contextlib.contextmanager
def failing_as(what: str, remedy: str = "", shows_text: bool = True) -> Iterator[None]:
    """A model's own code can raise anything."""
    try:
        yield
    except (FingerprintError, MemoryError):
        raise
    except Exception as error:
        if not shows_text:
            cause = f"{type(error).__name__}, whose text is left out as it may quote your data"
            raise RunError(f"{what} ({cause}){remedy}") from None
        # A KeyError's own text is a repr.
        text = str(error.args[0] if isinstance(error, KeyError) and error.args else error)
        text = " ".join(re.sub(r"\x1b\[\d*m", "", text).split()).rstrip(".")
        if len(text) > _MOST_CHARACTERS:  # Libraries put the cause first or last.
            text = f"{text[: _MOST_CHARACTERS // 2]} ... {text[-_MOST_CHARACTERS // 2 :]}"
        raise RunError(printable(f"{what} ({type(error).__name__}: {text}){remedy}")) from error


def row_count(batch: Batch) -> int | None:
    """The size of the first axis, if all the arrays share one."""
    sizes = {len(array) if array.ndim else None for array in batch.values()}
    return sizes.pop() if len(sizes) == 1 else None


def fixed_batch_size(specs: Collection[TensorSpec]) -> int | None:
    """The only axis of a vector is not taken for a batch, unless it is of size 1."""
    sizes = {s.shape[0] if s.shape and (s.shape[1:] or s.shape == (1,)) else None for s in specs}
    return sizes.pop() if len(sizes) == 1 else None


def numpy_dtype(name: str | None) -> np.dtype[Any]:
    """float32 holds every value of the floats that numpy lacks."""
    if name is None:
        raise RunError("does not state the dtype of an input")
    if name.startswith(("bfloat", "float8")):
        return np.dtype("float32")
    try:
        return np.dtype(object if name == STRING else name)
    except TypeError:
        raise RunError(f"takes an input of dtype {quoted(name)}, which cannot be fed") from None


def as_array(value: Any) -> Array:
    """A tensor's values, in a dtype that numpy alone can store, or as `bytes` objects."""
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    if array.dtype.kind in "OSU":
        items = [
            item.encode() if isinstance(item, str) else item for item in array.ravel().tolist()
        ]
        if not all(isinstance(item, bytes) for item in items):
            raise TypeError("the values are neither an array of numbers nor one of strings")
        return np.array(items, object).reshape(array.shape)
    return array.astype("float32") if array.dtype.name.startswith(("bfloat", "float8")) else array


def spec_of(name: str, array: Array) -> TensorSpec:
    return TensorSpec(name, STRING if array.dtype == object else array.dtype.name, array.shape)


def spec_text(spec: TensorSpec) -> str:
    dims = None if spec.shape is None else [-1 if size is None else size for size in spec.shape]
    return f"{quoted(spec.name)} {spec.dtype}{shape_text(dims)}"


def converted(array: Array, spec: TensorSpec) -> Array:
    """Floats may be rounded. Any other change of a value is refused."""
    dtype = numpy_dtype(spec.dtype)
    if array.dtype == dtype:
        return array
    if array.dtype.kind in "biuf" and dtype.kind != "O":
        with np.errstate(all="ignore"):
            result = array.astype(dtype)
        if dtype.kind in "fc" or np.array_equal(result, array):
            return result
    elif array.dtype.kind == dtype.kind:
        return array.astype(dtype)
    raise RunError(f"takes {spec_text(spec)}, which cannot hold {spec_of('', array).dtype} values")


def in_counting_order(names: Collection[str]) -> list[str]:
    """`output_2` comes before `output_10`."""
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))


def named_outputs(result: Any, prefix: str = "") -> Batch:
    """Names what a call returned as a signature does. Sparse and ragged tensors come in parts."""
    parts: Mapping[str, Any]
    if isinstance(result, Mapping):
        parts = {str(key): value for key, value in result.items()}
        parts = {key: parts[key] for key in in_counting_order(parts)}
    elif isinstance(result, (list, tuple)):
        parts = {f"{'' if prefix else 'output_'}{i}": item for i, item in enumerate(result)}
    elif hasattr(result, "row_splits"):
        parts = {"values": result.values, "row_splits": result.row_splits}
    elif hasattr(result, "dense_shape"):
        parts = {name: getattr(result, name) for name in ("values", "indices", "dense_shape")}
    else:
        return {} if result is None else {prefix or "output_0": np.array(as_array(result))}
    found = (named_outputs(v, f"{prefix}/{k}" if prefix else k) for k, v in parts.items())
    return {name: array for batch in found for name, array in batch.items()}


def pick_signature(keys: Collection[str], options: RunOptions) -> tuple[str, tuple[str, ...]]:
    """The key to run, and a note on the others."""
    listed = some([quoted(key) for key in sorted(keys)], 10)
    if options.signature is not None and options.signature not in keys:
        raise RunError(f"has no signature {quoted(options.signature)}, only {listed}")
    wishes = (
        options.signature,
        options.preferred,
        _DEFAULT_SIGNATURE,
        *(keys if len(keys) == 1 else ()),
    )
    key = next((wish for wish in wishes if wish is not None and wish in keys), None)
    if key is None:
        raise RunError(f"has the signatures {listed}, so choose one with --signature")
    if len(keys) == 1 and options.preferred in (None, key):
        return key, ()
    return key, (f"Of the signatures {listed}, only {quoted(key)} was run.",)
