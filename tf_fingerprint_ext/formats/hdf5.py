"""Lists and reads the datasets of an HDF5 file, through h5py."""

import contextlib
import io
import math
import struct
from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from tf_fingerprint_ext.errors import FingerprintError, LimitError, MalformedError, UnsupportedError
from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.formats.window import Source, Window
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.text import quoted

SIGNATURE = b"\x89HDF\r\n\x1a\n"
HEADER_BYTES = 56
_BLOCK_BYTES = 2**23
_MOST_OPEN_GROUPS = 1000
_STRINGS_IN_BLOCK = 2**8  # Each may be as long as the file.
_NUMBERS = {dtypes.name(n): n for n in range(1, 24)}
# Deflate, shuffle, Fletcher, szip, n-bit, scale-offset, LZF. For others HDF5 would load a plugin.
_FILTERS = frozenset({1, 2, 3, 4, 5, 6, 32000})
_H5PY_ERRORS = (OSError, RuntimeError, LookupError, ValueError, TypeError, ArithmeticError)
_HEAP = b"GCOL\x01"
_HEADER = struct.Struct("<8xQ")
_OBJECT = struct.Struct("<H6xQ")


class Dataset(NamedTuple):
    path: bytes
    dtype: int  # TensorFlow's number.
    shape: tuple[int, ...]
    size: int  # In bytes. For strings, only a lower bound.
    offset: int | None  # Where its row-major, little-endian bytes lie in the file, if they do.
    form: bytes  # How it is stored, where that changes what a loader makes of those bytes.


class _ElementType(NamedTuple):
    dtype: int
    form: bytes
    size: int
    is_plain: bool  # Whether it is a little-endian number, just as numpy would store it.


# A file's many datasets have few types. The key is HDF5's own encoding, and Keras's mark.
_KnownTypes = dict[tuple[bytes, bool], _ElementType]


@dataclass(frozen=True)
class Hierarchy:
    datasets: dict[bytes, Dataset]
    groups: frozenset[bytes]


def find_signature(window: Window) -> int | None:
    """HDF5 allows a block of any other bytes in front, if its size is a power of two."""
    offset = 0
    while offset + len(SIGNATURE) <= window.size:
        if window.read(offset, len(SIGNATURE)) == SIGNATURE:
            return offset
        offset = offset * 2 or 512
    return None


def stated_size(window: Window) -> int | None:
    """The size that the header gives for the whole file, where it has the usual layout."""
    head = window.read(0, HEADER_BYTES)
    if len(head) < HEADER_BYTES or not head.startswith(SIGNATURE):
        return None
    width, at = {0: (13, 40), 1: (13, 44)}.get(head[8], (9, 28))
    return int.from_bytes(head[at : at + 8], "little") if head[width] == 8 else None


@contextlib.contextmanager
def opened(window: Window) -> Iterator[Any]:
    import h5py

    try:
        with (
            window.for_small_reads() as source,
            h5py.File(GuardedStream(window, source), "r", rdcc_nbytes=2**25) as file,
        ):
            if file.id.get_create_plist().get_sizes() != (8, 8):
                raise UnsupportedError("its offsets and lengths are not eight bytes wide")
            yield file
    except FingerprintError:
        raise
    except (*_H5PY_ERRORS, MemoryError, SystemError) as error:
        raise MalformedError(f"HDF5 cannot read it: {quoted(str(error))}") from None


def list_file(file: Any, size: int, stored: int) -> Hierarchy:
    """Follows every name. h5py's own walk skips links, and objects that it has met before.

    `stored` is the size of the file, or of the archive from which it was unpacked.
    """
    from h5py import h5d, h5g, h5l, h5o

    datasets: dict[bytes, Dataset] = {}
    root = h5g.open(file.id, b"/")
    groups, seen, pending = {b""}, {h5o.get_info(root).addr}, [(b"", root)]
    in_place, expanded, names = file.userblock_size == 0, 0, 0
    known_types: _KnownTypes = {}
    while pending:
        parent, group = pending.pop()
        if group is None:
            group = h5g.open(root, parent)
        names += len(group)
        check_count(names)
        children: list[bytes] = []
        group.links.iterate(children.append)
        for name in children:
            path = parent + b"/" + name if parent else name
            if len(path) > limits.DATASET_PATH_BYTES:
                raise LimitError("the length of a path in it", limits.DATASET_PATH_BYTES)
            if b"/" in name or name == b"." or path in groups or path in datasets:
                raise MalformedError(f"the name {quoted(path)} is repeated or impossible")
            link = group.links.get_info(name)
            if link.type != h5l.TYPE_HARD or link.u in seen:
                raise _leads_away(path, "a link")
            seen.add(link.u)
            member = h5o.open(group, name)
            if isinstance(member, h5d.DatasetID):
                datasets[path] = _describe(member, path, size if in_place else 0, known_types)
                expanded += datasets[path].size
                limits.check_expansion(expanded, stored)
            elif isinstance(member, h5g.GroupID):
                groups.add(path)
                # Opening it again takes time, but each open group takes memory.
                pending.append((path, member if len(pending) < _MOST_OPEN_GROUPS else None))
            else:
                raise UnsupportedError(f"{quoted(path)} is neither a group nor a dataset")
    return Hierarchy(dict(sorted(datasets.items())), frozenset(groups))


def check_count(names: int) -> None:
    if names > limits.DATASETS:
        raise LimitError("the number of its datasets and groups", limits.DATASETS)


def _leads_away(path: bytes, what: str) -> MalformedError:
    return UnsupportedError(f"{quoted(path)} is {what}, so its values lie somewhere else")


def _describe(dataset: Any, path: bytes, file_size: int, known_types: _KnownTypes) -> Dataset:
    import h5py
    from h5py import h5d

    properties = dataset.get_create_plist()
    layout = properties.get_layout()
    if layout == h5d.VIRTUAL or properties.get_external_count():
        raise _leads_away(path, "a virtual or external dataset")
    filters = [properties.get_filter(i)[0] for i in range(properties.get_nfilters())]
    if not _FILTERS.issuperset(filters):
        raise UnsupportedError(f"{quoted(path)} is compressed by a filter that needs a plugin")
    shape = dataset.shape
    if shape is None:
        raise UnsupportedError(f"{quoted(path)} has no shape")
    # Keras 3 converts a dataset with this mark to bfloat16, for which HDF5 has no type.
    marked = h5py.h5a.exists(dataset, b"dtype") and _is_bfloat16(h5py.Dataset(dataset))
    key = dataset.get_type().encode(), marked
    if key not in known_types:
        known_types[key] = _element_type(dataset, path, marked)
    element = known_types[key]

    size = math.prod(shape) * element.size
    if layout == h5d.CHUNKED:  # HDF5 expands a whole chunk to read any part of it.
        limits.check_expansion(math.prod(properties.get_chunk()) * element.size, file_size)
    offset = dataset.get_offset() if layout == h5d.CONTIGUOUS and size else None
    as_is = (
        offset is not None
        and offset + size <= file_size
        and element.is_plain
        and dataset.get_storage_size() == size
    )
    return Dataset(path, element.dtype, shape, size, offset if as_is else None, element.form)


def _element_type(dataset: Any, path: bytes, marked: bool) -> _ElementType:
    from h5py import h5t

    stored = dataset.dtype
    dtype, form = _dtype(stored, path, marked)
    is_plain = (
        dtype != dtypes.STRING
        and stored.str[0] != ">"
        and dataset.get_type().equal(h5t.py_create(stored, logical=True))
    )
    return _ElementType(dtype, form, stored.itemsize, is_plain)


def _dtype(stored: Any, path: bytes, marked: bool) -> tuple[int, bytes]:
    import h5py

    mark = b"marked" if marked else b""
    if h5py.check_string_dtype(stored):
        return dtypes.STRING, mark
    if stored.kind in "biufc" and stored.name in _NUMBERS:
        # Not every backend heeds the byte order of an array.
        byte_order = b"big-endian" if stored.str[0] == ">" else b""
        return _NUMBERS[stored.name], mark + byte_order
    if stored.kind == "V" and not stored.names and not stored.shape and stored.itemsize <= 2:
        if stored.itemsize == 2:
            return _NUMBERS["bfloat16"], b"" if marked else b"opaque"
        return _NUMBERS["uint8"], b"opaque" + mark
    raise UnsupportedError(
        f"{quoted(path)} has the type {quoted(str(stored))}, which no tensor has"
    )


def _is_bfloat16(dataset: Any) -> bool:
    return bool(text_attribute(dataset, "dtype") == "bfloat16")


def text_attribute(holder: Any, name: str) -> Any:
    """A string or an array of them. HDF5 can crash on a value whose type is garbled."""
    from h5py import h5t

    attribute = holder.attrs.get_id(name)
    if attribute.shape == (0,):  # An empty list is stored as numbers.
        return []
    if attribute.get_type().get_class() != h5t.STRING:
        raise MalformedError(f"its attribute {name} is not text")
    return holder.attrs[name]


def blocks(file: Any, dataset: Dataset) -> Iterator[bytes]:
    """The values as a checkpoint would store them, however HDF5 does."""
    source = file[dataset.path]
    if dataset.dtype == dtypes.STRING:
        yield from _string_blocks(lambda: _boxes(source, _STRINGS_IN_BLOCK), dataset)
        return
    for box in _boxes(source, _BLOCK_BYTES // source.dtype.itemsize):
        yield box.astype(box.dtype.newbyteorder("<"), copy=False).tobytes()


def _boxes(source: Any, most: int) -> Iterator[Any]:
    """Arrays of at most `most` elements, which hold the dataset in row-major order."""
    import numpy

    shape = source.shape
    if not math.prod(shape):
        return
    if not shape:
        yield source[...]
        return
    axis = next(a for a in range(len(shape)) if math.prod(shape[a + 1 :]) <= most)
    step = most // math.prod(shape[axis + 1 :])
    for index in numpy.ndindex(*shape[:axis]):
        for start in range(0, shape[axis], step):
            yield source[(*index, slice(start, start + step))]


def _string_blocks(boxes: Callable[[], Iterator[Any]], dataset: Dataset) -> Iterator[bytes]:
    from tf_fingerprint_ext.formats.pieces import string_header  # Late, as it imports protobuf.

    lengths, total = array("Q"), 0
    for box in boxes():
        lengths.extend(map(len, box.flat))
        total += sum(map(len, box.flat))
        limits.check_expansion(total, dataset.size)
    yield string_header(lengths)
    for box in boxes():
        yield b"".join(box.flat)


class GuardedStream(io.RawIOBase):
    """Keeps a damaged heap of strings from HDF5, which would loop in it for ever.

    HDF5 begins a new read at the start of each heap.
    """

    def __init__(self, window: Window, source: Source) -> None:
        self._window, self._source = window, source
        self._at = 0
        self._checked: set[int] = set()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """HDF5 counts only from the start or the end."""
        self._at = offset + self._window.size if whence == io.SEEK_END else offset
        return self._at

    def tell(self) -> int:
        return self._at

    def readinto(self, buffer: Any) -> int:
        start = self._at
        size = min(len(buffer), self._window.size - start)
        if start < 0 or size <= 0:
            return 0
        data = self._source(start, size)
        memoryview(buffer).cast("B")[:size] = data
        self._at += size
        if data.startswith(_HEAP) and start not in self._checked:
            _check_heap(self._window, start)
            self._checked.add(start)
        return size


def _check_heap(window: Window, start: int) -> None:
    (size,) = _HEADER.unpack(window.part(start, _HEADER.size).read(0, _HEADER.size))
    heap, at = window.part(start, size).stream(), _HEADER.size
    while at + _OBJECT.size <= size:
        heap.seek(at)
        number, length = _OBJECT.unpack(heap.read(_OBJECT.size))
        step = _OBJECT.size + (length + 7) // 8 * 8 if number else length  # 0 is the free space.
        if not 0 < step <= size - at:
            raise MalformedError("a heap of strings in it is garbled")
        at += step
