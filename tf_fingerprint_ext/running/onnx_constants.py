"""Reads the values of an ONNX file's constants, with no need for the `onnx` package."""

import functools
import hashlib
import math
import os
from collections import Counter

import numpy as np

from tf_fingerprint_ext.formats import onnx_file, wire
from tf_fingerprint_ext.formats.window import Window, window_of_file
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.running.runner import SMALL_CONSTANT, Contents, RunError, Table
from tf_fingerprint_ext.storage import paths
from tf_fingerprint_ext.storage.tree import join
from tf_fingerprint_ext.text import quoted

_DECODED = ("float16", "float32", "float64", "int8", "uint8", "int16", "int32", "int64")
_QUANTIZED = ("int8", "uint8")
_BLOCK_BYTES = 2**22


def window_at(path: str) -> Window:
    folder, name = paths.file_at(path)
    entry = folder.entry(name)
    if entry is None:
        raise RunError(f"lacks the file {quoted(name)}")
    return window_of_file(folder, name, entry)


class OnnxConstants:
    def __init__(self, path: str) -> None:
        self._folder = os.path.dirname(path)
        self._constants = onnx_file.constants(window_at(path))
        self.dtypes = {constant.dtype for constant in self._constants}

    def contents(self) -> Contents:
        numbers, tables = [], []
        for constant in self._constants:
            if constant.dtype not in _DECODED:
                continue
            if len(constant.shape) > 1:
                tables.append(Table(constant.shape, functools.partial(self._values, constant)))
            if math.prod(constant.shape) <= SMALL_CONSTANT and constant.dtype not in _QUANTIZED:
                numbers += self._values(constant).ravel().tolist()
        return Contents(numbers, tables)

    def digests(self) -> Counter[bytes]:
        """One for each constant. A tensor's name does not count."""
        found: Counter[bytes] = Counter()
        for constant in self._constants:
            digest = hashlib.sha256(repr((constant.dtype, constant.shape)).encode())
            for piece in self._pieces(constant):
                digest.update(wire.varint(piece.size))
                for start in range(0, piece.size, _BLOCK_BYTES):
                    digest.update(piece.read(start, _BLOCK_BYTES))
            found[digest.digest()] += 1
        return found

    def _pieces(self, constant: onnx_file.Constant) -> list[Window]:
        external = constant.external
        if not external:
            return constant.pieces
        file = window_at(join(self._folder, os.path.normpath(os.fsdecode(external[b"location"]))))
        offset = int(external.get(b"offset", 0))
        return [file.part(offset, int(external.get(b"length", 0)) or file.size - offset)]

    def _values(self, constant: onnx_file.Constant) -> Array:
        data = b"".join(piece.read(0, piece.size) for piece in self._pieces(constant))
        dtype = np.dtype(constant.dtype).newbyteorder("<")
        if constant.has_varints:  # Each holds the bits of one value.
            data = _varints(data).astype(f"<u{dtype.itemsize}").tobytes()
        return np.frombuffer(data, dtype, math.prod(constant.shape)).reshape(constant.shape)


def _varints(data: bytes) -> Array:
    return np.array(onnx_file.varints(data), np.uint64)
