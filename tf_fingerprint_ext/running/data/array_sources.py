"""Data that is arrays already: in memory, in `.npy` and `.npz` files, or in a `tf.data.Dataset`."""

import contextlib
import math
import zipfile
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np

from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.running import native_log
from tf_fingerprint_ext.running.arrays import Batch, as_array, names_text
from tf_fingerprint_ext.running.data.source import (
    CHUNK_BYTES,
    OWN_LABELS,
    UNNAMED,
    DataFile,
    Source,
    Specs,
    reading,
    with_progress,
)

_LEAST_ROWS = 32


def named_arrays(given: Any) -> dict[str, Any]:
    """Takes one array, a dict of them by name, or a tuple of them by position."""
    if isinstance(given, Mapping):
        return {str(name): value for name, value in given.items()}
    is_list_of_arrays = isinstance(given, list) and all(getattr(v, "shape", ()) for v in given)
    values = given if isinstance(given, tuple) or is_list_of_arrays else [given]
    return {UNNAMED.format(number): value for number, value in enumerate(values)}


class InMemory(Source):
    def __init__(self, given: Any, where: str) -> None:
        super().__init__(where)
        with reading(where, "Give arrays of numbers or of strings."):
            self._arrays = {name: as_array(value) for name, value in named_arrays(given).items()}

    def has(self, name: str) -> bool:
        return name in self._arrays

    def chunks(self, specs: Specs, labels: Sequence[str]) -> Iterator[Batch]:
        yield self._arrays


class _StoredArray:
    """An array in the `.npy` format, read from the front."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        if np.lib.format.read_magic(file) == (1, 0):
            header = np.lib.format.read_array_header_1_0(file)
        else:
            header = np.lib.format.read_array_header_2_0(file)
        self.shape, is_fortran, self._dtype = header
        self.row_bytes = math.prod(self.shape[1:]) * self._dtype.itemsize
        self._by_column: Array | None = None
        self.is_pickled = self._dtype.hasobject
        if is_fortran and not self.is_pickled:  # No row of it is in one piece.
            self._by_column = self._read(self.shape[::-1]).T

    def _read(self, shape: tuple[int, ...]) -> Array:
        if self.is_pickled:
            raise ValueError("it holds pickled objects. Save text with astype(str)")
        size = math.prod(shape) * self._dtype.itemsize
        data = self._file.read(size)
        if len(data) != size:
            raise ValueError("it is cut short")
        return as_array(np.frombuffer(data, self._dtype).reshape(shape))

    def whole(self) -> Array:
        return self._read(self.shape) if self._by_column is None else self._by_column

    def rows(self, start: int, stop: int) -> Array:
        """`start` is where the last call stopped."""
        if self._by_column is not None:
            return np.ascontiguousarray(self._by_column[start:stop])
        return self._read((min(stop, self.shape[0]) - start, *self.shape[1:]))


class NumpyFile(Source):
    def __init__(self, file: DataFile, is_archive: bool) -> None:
        super().__init__(file.where)
        self._file = file
        self._members: dict[str, str] = {}  # By the name of the array.
        if is_archive:
            with reading(self.where), file.open() as opened, zipfile.ZipFile(opened) as archive:
                names = [name for name in archive.namelist() if name.endswith(".npy")]
                if not names:
                    raise ValueError("it is a zip file or a workbook, and holds no array")
            self._members = {name.removesuffix(".npy"): name for name in names}

    def has(self, name: str) -> bool:
        return name in self._members

    def chunks(self, specs: Specs, labels: Sequence[str]) -> Iterator[Batch]:
        with reading(self.where), contextlib.ExitStack() as stack:
            opened = stack.enter_context(self._file.open())
            stored = {}
            if self._members:
                archive = stack.enter_context(zipfile.ZipFile(opened))
                for name in self._wanted(specs, labels):
                    member = stack.enter_context(archive.open(self._members[name]))
                    stored[name] = _StoredArray(member)
            else:
                stored[UNNAMED.format(0)] = _StoredArray(opened)
            usable = self._without_pickled_extras(stored, specs, labels)
            yield from with_progress(_in_chunks(usable, specs), opened, self._file.size())

    def _without_pickled_extras(
        self, stored: dict[str, _StoredArray], specs: Specs, labels: Sequence[str]
    ) -> dict[str, _StoredArray]:
        """Keeps them if the inputs must be among them, so that reading says what is wrong."""
        named = {*labels, *(spec.name for spec in specs or ())}
        extras = [name for name in stored if stored[name].is_pickled and name not in named]
        if not extras or set(stored) <= {*extras, *labels}:
            return stored
        self.notes.append(f"Skipped, as pickled objects are never read: {names_text(extras)}.")
        return {name: array for name, array in stored.items() if name not in extras}

    def _wanted(self, specs: Specs, labels: Sequence[str]) -> list[str]:
        if specs and all(spec.name in self._members for spec in specs):
            return list(dict.fromkeys([*(spec.name for spec in specs), *labels]))
        return list(self._members)


def _in_chunks(stored: dict[str, _StoredArray], specs: Specs) -> Iterator[Batch]:
    shapes = {array.shape for array in stored.values()}
    first_axes = {shape[:1] for shape in shapes}
    is_one_call = any(spec.shape in shapes for spec in specs or ())
    if len(first_axes) > 1 or first_axes == {()} or is_one_call:
        yield {name: array.whole() for name, array in stored.items()}
        return
    row_bytes = max(1, sum(array.row_bytes for array in stored.values()))
    step = 2 ** int(math.log2(max(_LEAST_ROWS, CHUNK_BYTES // row_bytes)))
    for start in range(0, first_axes.pop()[0], step):
        yield {name: array.rows(start, start + step) for name, array in stored.items()}


class Dataset(Source):
    """Its elements are inputs, or inputs and labels, as Keras's `evaluate` takes them."""

    def __init__(self, dataset: Any, where: str) -> None:
        super().__init__(where)
        self._dataset = dataset
        self._has_labels = isinstance(dataset.element_spec, tuple) and len(dataset.element_spec) > 1
        self._passes: list[Generator[Batch, None, None]] = []

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """A dataset's threads work ahead, and log what they fail on, until its iterator is gone."""
        with native_log.silenced():
            try:
                yield
            finally:
                for batches in self._passes:
                    batches.close()

    def _arrays(self, element: Any) -> dict[str, Any]:
        if not self._has_labels:
            return named_arrays(element)
        inputs, labels = element[:2]
        if isinstance(labels, Mapping):
            return {**named_arrays(labels), **named_arrays(inputs)}
        return {**named_arrays(inputs), OWN_LABELS: labels}

    def has(self, name: str) -> bool:
        return name in self._arrays(self._dataset.element_spec)

    def _is_batched(self, specs: Specs) -> bool:
        elements = self._arrays(self._dataset.element_spec)
        if any(element.shape.rank == 0 for element in elements.values()):
            return False
        if not specs or not specs[0].shape:
            return True
        first = elements.get(specs[0].name, next(iter(elements.values())))
        is_column = specs[0].shape[1:] == (1,) and first.shape[:1] != [1]
        return bool(is_column or first.shape.rank != len(specs[0].shape) - 1)

    def chunks(self, specs: Specs, labels: Sequence[str]) -> Iterator[Batch]:
        dataset = self._dataset if self._is_batched(specs) else self._dataset.batch(_LEAST_ROWS)
        remedy = "Give a finite dataset of dense tensors, batched if their shapes vary."
        with reading(self.where, remedy):
            if int(dataset.cardinality()) == -1:
                raise ValueError("it never ends")
            batches = self._batches(dataset)
            self._passes.append(batches)
            yield from batches

    def _batches(self, dataset: Any) -> Generator[Batch, None, None]:
        """TensorFlow's error is dropped: it may quote a value, and its frames hold the iterator."""
        try:
            for element in dataset:
                yield {name: as_array(value) for name, value in self._arrays(element).items()}
            return
        except Exception as error:
            failure = type(error).__name__
        raise ValueError(f"it raised {failure}")
