"""Finds the reader for the user's inputs, and their labels."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.formats import keras_zip
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.running.arrays import Batch, as_array
from tf_fingerprint_ext.running.data import array_sources, string_sources, tables
from tf_fingerprint_ext.running.data.images import ImageFolder
from tf_fingerprint_ext.running.data.source import OWN_LABELS, DataFile, Source, reading
from tf_fingerprint_ext.running.launching import is_path
from tf_fingerprint_ext.storage.paths import path_text, scheme_of
from tf_fingerprint_ext.text import quoted

_PARQUET = b"PAR1"


@dataclass(frozen=True)
class Data:
    source: Source
    label_names: tuple[str, ...] = ()  # The labels that are among the source's columns or arrays.
    label_arrays: Batch = field(default_factory=dict)  # Those that were given apart from it.

    @property
    def has_labels(self) -> bool:
        return bool(self.label_names or self.label_arrays)


def open_source(given: Any) -> Source:
    if is_path(given):
        path = path_text(given)
        return ImageFolder(path) if os.path.isdir(path) else _open_file(DataFile(path))
    if hasattr(given, "iloc") and hasattr(given, "columns"):
        return tables.Frame(given, "`inputs`")
    if hasattr(given, "element_spec"):
        return array_sources.Dataset(given, "`inputs`")
    return array_sources.InMemory(given, "`inputs`")


def _open_file(file: DataFile) -> Source:
    """Binary formats are known by their content, and text by its name."""
    start, name = file.start(12), file.name.removesuffix(".gz")
    if string_sources.ends_in_checksum(start):
        return string_sources.Strings(file, string_sources.records)
    if start.startswith(np.lib.format.MAGIC_PREFIX):
        return array_sources.NumpyFile(file, is_archive=False)
    if start.startswith(keras_zip.SIGNATURE):
        return array_sources.NumpyFile(file, is_archive=True)
    if name.endswith((".csv", ".tsv")):
        return tables.CsvFile(file)
    if name.endswith(".txt"):
        return string_sources.Strings(file, string_sources.lines)
    if start.startswith(_PARQUET):
        return tables.ParquetFile(file)
    return string_sources.Strings(file, string_sources.records)


def with_labels(source: Source, inputs: Any, labels: Any) -> Data:
    """`labels` is as `compare_outputs` takes it, and `inputs` is what `source` was opened from."""
    if labels is None or labels is False:
        return Data(source)
    if isinstance(labels, Mapping):
        return Data(source, (), {str(name): _array(value) for name, value in labels.items()})
    names, arrays = [], {}
    for item in labels if isinstance(labels, tuple) else [labels]:
        if item is True or _is_the_folder(item, inputs):
            names.append(_own_labels(source))
        elif isinstance(item, str) and source.has(item):
            names.append(item)
        elif is_path(item):
            arrays[Path(path_text(item).partition("?")[0]).stem] = _read_labels(item, source)
        else:
            arrays["labels"] = _array(item)
    return Data(source, tuple(names), arrays)


def _is_the_folder(item: Any, inputs: Any) -> bool:
    are_folders = all(is_path(path) and os.path.isdir(path) for path in (item, inputs))
    return are_folders and os.path.samefile(item, inputs)


def _own_labels(source: Source) -> str:
    if not source.has(OWN_LABELS):
        raise UsageError(
            f"{source.where} has no labels of its own. Name them with --labels, or put each image "
            "in the subfolder of its class."
        )
    return OWN_LABELS


def _array(value: Any) -> Array:
    with reading("`labels`", "Give one number or one string for each row."):
        return np.atleast_1d(as_array(value))


def _read_labels(path: Any, source: Source) -> Array:
    text = path_text(path)
    if not scheme_of(text) and not os.path.exists(text):
        raise UsageError(
            f"The labels {quoted(text)} are no column or array in {source.where}, and no file. "
            "Check the name. A table must start with its column names, with no title above them."
        )
    labels = _open_file(DataFile(text))
    chunks = list(labels.chunks(None, ()))
    if not chunks or len(chunks[0]) != 1:
        raise UsageError(f"{labels.where} does not hold just one array of labels. Give only them.")
    array = np.concatenate([np.atleast_1d(*chunk.values()) for chunk in chunks])
    while array.dtype == object and array.ndim == 1 and len(array) and not array[-1].strip():
        array = array[:-1]  # A blank line at the end.
    try:
        return array.astype(float) if array.dtype == object else array  # Lines of numbers.
    except ValueError:
        return array
