"""Reads the user's inputs, holds them against the model's, and cuts them into batches."""

import gzip
import io
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tf_fingerprint_ext.errors import LimitError, StorageError, UsageError
from tf_fingerprint_ext.formats import keras_zip
from tf_fingerprint_ext.formats.bundle import extend_crc, mask_crc
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running.launching import is_path
from tf_fingerprint_ext.running.runner import (
    Batch,
    RunError,
    as_array,
    converted,
    fixed_batch_size,
    row_count,
    spec_of,
    spec_text,
)
from tf_fingerprint_ext.storage.paths import path_text, read_whole
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import printable, some

INPUT_BYTES = 2**31
_BATCH_ROWS = 32
_UNNAMED = "input_{}"
_QUOTED = re.compile(r"""b?['"].*['"]""")
_FORMS = "Give an .npy file, an .npz file with an array for each input, or a TFRecord file."


def read_inputs(given: Any) -> Batch:
    """Takes a path, an array, a dict of arrays by name, or a tuple of arrays by position."""
    where = printable(path_text(given)) if is_path(given) else "`inputs`"
    try:
        values = _read_file(given, where) if is_path(given) else given
        if not isinstance(values, Mapping):
            several = isinstance(values, tuple) or (
                isinstance(values, list) and all(getattr(v, "shape", ()) for v in values)
            )
            values = {_UNNAMED.format(i): v for i, v in enumerate(values if several else [values])}
        arrays = {str(name): as_array(_exact(value)) for name, value in values.items()}
    except (UsageError, StorageError, MemoryError):
        raise
    except Exception as error:  # numpy, zipfile and gzip have no common base for damage.
        # numpy's errors quote the header, the bytes or the value that it could not take.
        cause = _QUOTED.sub("...", printable(str(error))).rstrip(".")
        raise UsageError(f"Cannot read the inputs in {where}: {cause}. {_FORMS}") from None
    if not arrays or not any(array.size for array in arrays.values()):
        raise UsageError(f"There are no inputs in {where}. Give at least one row.")
    return arrays


def _exact(value: Any) -> Any:
    """numpy's own strings drop the zero bytes at their end."""
    is_bytes = isinstance(value, list) and all(isinstance(item, bytes) for item in value)
    return np.array(value, object) if is_bytes else value


def _read_file(path: Any, where: str) -> Any:
    data = read_whole(path, INPUT_BYTES)
    if data is None:
        raise UsageError(f"There is no file of inputs at {where}. Check the path.")
    if data.startswith(np.lib.format.MAGIC_PREFIX):
        return np.load(io.BytesIO(data), allow_pickle=False)
    if data.startswith(keras_zip.SIGNATURE) and not _is_framed(data[:12]):
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            _check_size(sum(member.file_size for member in archive.zip.infolist()))
            return dict(archive)
    if data.startswith(b"\x1f\x8b") and not _is_framed(data[:12]):
        data = limits.read_within(gzip.GzipFile(fileobj=io.BytesIO(data)), INPUT_BYTES)
    return np.array(list(_records(data)), object)


def _check_size(size: int) -> None:
    if size > INPUT_BYTES:
        raise LimitError("the size in bytes to which it expands", INPUT_BYTES)


def _is_framed(piece: bytes) -> bool:
    """Whether a piece of a TFRecord file ends in its own checksum."""
    return piece[-4:] == struct.pack("<I", mask_crc(extend_crc(0, piece[:-4])))


def _records(data: bytes) -> Iterator[bytes]:
    at = 0
    while at < len(data):
        header = data[at : at + 12]
        size = int.from_bytes(header[:8], "little")
        body = data[at + 12 : at + 16 + size]
        if len(body) != size + 4 or not (_is_framed(header) and _is_framed(body)):
            raise ValueError(f"it is damaged at byte {at:,}" if at else "its format is unknown")
        yield body[:-4]
        at += 16 + size


def in_batches(arrays: Batch, specs: Sequence[TensorSpec] | None) -> list[Batch]:
    """The first axis is the rows. Arrays with one more axis than the model takes list its calls."""
    if specs is None:
        return _cut(arrays, _BATCH_ROWS)
    given = [spec_of(name, array) for name, array in arrays.items()]
    wrong = UsageError(
        f"The inputs are {some([*map(spec_text, given)], 10)}, but the model takes "
        f"{some([*map(spec_text, specs)], 10) or 'none'}. Give arrays of those names, dtypes and "
        "shapes, with the same number of rows."
    )
    names = [spec.name for spec in specs]
    if list(arrays) == [_UNNAMED.format(i) for i in range(len(names))] and set(arrays) != set(
        names
    ):
        arrays = dict(zip(names, arrays.values(), strict=True))
    elif len(names) == 1 and list(arrays) == ["arr_0"]:  # What `np.savez` calls a lone array.
        arrays = {names[0]: arrays["arr_0"]}
    if set(arrays) != set(names):
        raise wrong
    try:
        arrays = {spec.name: converted(arrays[spec.name], spec) for spec in specs}
    except RunError:
        raise wrong from None
    size, rows = fixed_batch_size(specs), row_count(arrays)
    if all(_fits(arrays[spec.name].shape, spec, bool(size and rows)) for spec in specs):
        has_rows = all(not spec.shape or spec.shape[0] is None for spec in specs)
        if has_rows and not rows and all(spec.shape and spec.shape[1:] for spec in specs):
            raise wrong
        step = size * max(1, _BATCH_ROWS // size) if size else _BATCH_ROWS
        return _cut(arrays, step) if size or has_rows else [arrays]
    if rows and all(_fits(arrays[spec.name].shape[1:], spec, False) for spec in specs):
        return [{name: array[i, ...] for name, array in arrays.items()} for i in range(rows)]
    raise wrong


def _fits(shape: tuple[int, ...], spec: TensorSpec, any_rows: bool) -> bool:
    if spec.shape is None:
        return True
    sizes = list(zip(shape, spec.shape, strict=False))[any_rows:]
    return len(shape) == len(spec.shape) and all(wanted in (None, size) for size, wanted in sizes)


def _cut(arrays: Batch, step: int) -> list[Batch]:
    starts = range(0, row_count(arrays) or 0, step)
    return [{name: a[at : at + step] for name, a in arrays.items()} for at in starts] or [arrays]
