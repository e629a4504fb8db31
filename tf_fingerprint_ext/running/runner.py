"""What a model that is ready to run must offer, whichever library runs it.

To run another kind of model, subclass `Runner`, and add its loader to `_LOADERS` in `launching.py`.
A subclass sets `inputs` and `libraries`, and defines `call`. All else has a default.
"""

import abc
import contextlib
import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running import arrays, native_log
from tf_fingerprint_ext.running.arrays import Batch
from tf_fingerprint_ext.text import printable

TOLERANCE = 1e-4
# Sound conversions to float16 and to int8 differ from their source by up to 3e-3 and 7e-2.
FLOAT16_TOLERANCE = 1e-2
COARSE_TOLERANCE = 0.1
TOLERANCE_OF_DTYPE = {"float16": FLOAT16_TOLERANCE, "bfloat16": COARSE_TOLERANCE}
# A constant of more elements holds learned numbers, and not a threshold or a size.
SMALL_CONSTANT = 64
_MOST_CHARACTERS = 400

# The keys of a model's lookup tables, each with what it stands for there.
Vocabulary = set[tuple[bytes | int, object]]


class RunError(FingerprintError):
    """A model did not load, or did not run. The text follows the model's name in a sentence."""


class InconclusiveError(FingerprintError):
    """Running can show neither that two models agree nor that they differ."""


@dataclass(frozen=True)
class RunOptions:
    signature: str | None = None  # The only one to run.
    custom_objects: Mapping[str, Any] = field(default_factory=dict)
    trust: bool = False  # Whether Python code that the model holds may run.
    is_reference: bool = False  # Whether this is the old side.


@dataclass(frozen=True)
class Traits:
    """What a comparison must know of a model beside its outputs. A probe stores it."""

    tolerance: float = TOLERANCE  # What the precision of its numbers calls for.
    is_quantized: bool = False
    steps: Mapping[str, float] = field(default_factory=dict)  # Of each quantized output.
    ordered_inputs: bool = False  # Whether callers give the inputs by position.
    ordered_outputs: bool = False  # Whether callers take the outputs by position.
    # Whether they do, in an order that an exporter chose. It must then match only another export's.
    has_exported_order: bool = False


class Table(NamedTuple):
    """A weight whose first axis an id might index."""

    shape: tuple[int, ...]
    read: Callable[[], Array]


@dataclass(frozen=True)
class Contents:
    """What is in a model that generated inputs can be aimed at."""

    numbers: Sequence[float] = ()  # Its settings and small constants.
    tables: Sequence[Table] = ()
    vocabulary: Vocabulary = field(default_factory=set)


class Runner(abc.ABC):
    """One signature of a loaded model."""

    inputs: tuple[TensorSpec, ...] | None = None  # None if the model does not state them.
    libraries: Mapping[str, str]  # The version of each one that runs it.
    traits = Traits()
    aliases: Mapping[str, str] = {}  # For each input, the name that an export gives it.
    ranges: Mapping[str, tuple[float, float]] = {}  # What each quantized input was calibrated for.
    skips_preprocessing = False  # Whether the model has a preprocessor that cannot be run.
    notes: tuple[str, ...] = ()

    @abc.abstractmethod
    def call(self, batch: Batch) -> Batch:
        """`batch` has the names and dtypes of `inputs`. Quantized tensors hold real numbers."""

    def likely_inputs(self) -> tuple[TensorSpec, ...] | None:
        """A guess, for a model that does not state its inputs."""
        return self.inputs

    def contents(self) -> Contents:
        return Contents()

    def constant_digests(self) -> Counter[bytes] | None:
        """For a model whose constants `diff` cannot compare. None if they cannot be read."""
        return None

    def identity(self) -> Hashable:
        """It is equal for two signatures of one model that are known to be one function."""
        return id(self)

    def state_kept(self) -> contextlib.AbstractContextManager[None]:
        """Undoes what the calls within do to a model that the user holds in memory."""
        return contextlib.nullcontext()


# A loaded model's runners by signature. The key is None if the model has no signatures.
Runners = dict[str | None, Runner]


def run(runner: Runner, batch: Batch, is_generated: bool) -> Batch:
    """Calls a runner, after it has converted dtypes and suited a fixed batch size.

    Raises:
        RunError: the model failed. A library's error often quotes the value that it failed on, so
            its text is given only for generated inputs.
    """
    if is_generated:
        return _run(runner, batch, shows_text=True)
    with native_log.silenced():
        return _run(runner, batch, shows_text=False)


def _run(runner: Runner, batch: Batch, shows_text: bool) -> Batch:
    if not runner.inputs:
        with failing_as("fails to run", shows_text=shows_text):
            return runner.call(batch)
    fed = {spec.name: _converted(batch[spec.name], spec) for spec in runner.inputs}
    size, rows = arrays.fixed_batch_size(runner.inputs), arrays.row_count(fed)
    with failing_as("fails to run", shows_text=shows_text):
        if size and rows and size != rows:
            return _call_in_parts(runner, fed, rows, size)
        return runner.call(fed)


def _converted(array: Array, spec: TensorSpec) -> Array:
    result = arrays.converted(array, spec)
    if result is None:
        dtype = arrays.spec_of("", array).dtype
        raise RunError(f"takes {arrays.spec_text(spec)}, which cannot hold these {dtype} values")
    return result


def _call_in_parts(runner: Runner, batch: Batch, rows: int, size: int) -> Batch:
    """The last call is filled up with the first rows, whose outputs are then dropped."""
    rows_of_calls = np.resize(np.arange(rows), (math.ceil(rows / size), size))
    parts = [runner.call(arrays.take_rows(batch, picked)) for picked in rows_of_calls]
    if arrays.row_count(parts[0]) != size:
        raise RunError(f"takes a first axis of {size}, and was given one of {rows}")
    outputs = {}
    for name in parts[0]:
        outputs[name] = np.concatenate([part[name] for part in parts])[:rows]
    return outputs


@contextlib.contextmanager
def failing_as(what: str, remedy: str = "", shows_text: bool = True) -> Iterator[None]:
    """Turns whatever a model's own code raises into a RunError."""
    try:
        yield
    except (FingerprintError, MemoryError):
        raise
    except Exception as error:
        kind = type(error).__name__
        if not shows_text:
            cause = f"{kind}, whose text is left out as it may quote your data"
            raise RunError(f"{what} ({cause}){remedy}") from None
        raise RunError(printable(f"{what} ({kind}: {_short_text(error)}){remedy}")) from error


def _short_text(error: Exception) -> str:
    text = str(error)
    if isinstance(error, KeyError) and error.args:  # Its own text is a repr.
        text = str(error.args[0])
    without_colours = re.sub(r"\x1b\[\d*m", "", text)
    line = " ".join(without_colours.split()).rstrip(".")
    if len(line) <= _MOST_CHARACTERS:
        return line
    half = _MOST_CHARACTERS // 2  # Libraries put the cause first or last.
    return f"{line[:half]} ... {line[-half:]}"
