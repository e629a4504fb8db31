"""Hashes runs of bytes in fixed-size chunks, on all cores and in bounded memory."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from tf_fingerprint_ext.scheme.encoding import digest, digest_bytes
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.support import progress, workers

CHUNK_BYTES = 2**20  # Part of the scheme. It also fits a core's cache between read and hash.
_ONE_THREAD_BYTES = 24 * CHUNK_BYTES  # Up to here, starting threads costs what they save.
_WINDOWS_BYTES = 128 * CHUNK_BYTES  # Of a sliced tensor, in memory at once.


class Span(NamedTuple):
    file: str
    offset: int
    size: int


class InWindows(Protocol):
    """Bytes that any thread can read a window of. Each window but the last is whole chunks."""

    def windows(self) -> list[tuple[int, int]]: ...

    def read(self, offset: int, length: int) -> bytes | bytearray | memoryview: ...


# Sees each chunk with its span and its offset there; from any thread, in any order.
Observer = Callable[[Span, int, memoryview], None]
_Chunk = tuple[Span, int, int]  # Its span, its offset there, and its size.


class _PerThread(threading.local):
    """A thread keeps one buffer for all its reads, since the first use of a page is slow."""

    def __init__(self, size: int) -> None:
        # A large allocation often starts 16 bytes into a page. On AMD's Zen 3, a read of whole
        # pages to such an address takes five times as long.
        self.buffer = memoryview(bytearray(64 + size))[64:]


def _chunk_digests(data: bytes | bytearray | memoryview) -> list[bytes]:
    whole = memoryview(data)
    starts = range(0, len(whole), CHUNK_BYTES)
    return [digest_bytes("chunk", whole[at : at + CHUNK_BYTES]) for at in starts]


def _combine(size: int, chunks: list[bytes]) -> bytes:
    return digest("content", size, b"".join(chunks))


def digest_data(data: bytes) -> bytes:
    return _combine(len(data), _chunk_digests(data))


def digest_stream(blocks: Iterable[bytes]) -> bytes:
    chunks: list[bytes] = []
    size, pending = 0, bytearray()
    for block in blocks:
        size += len(block)
        pending += block
        if len(pending) >= CHUNK_BYTES:
            full = len(pending) - len(pending) % CHUNK_BYTES
            chunks += _chunk_digests(pending[:full])
            del pending[:full]
    return _combine(size, chunks + _chunk_digests(pending))


def digest_sliced(tensor: InWindows) -> bytes:
    def task(offset: int, length: int) -> list[bytes]:
        return _chunk_digests(tensor.read(offset, length))

    windows = tensor.windows()
    at_once = _WINDOWS_BYTES // max((length for _, length in windows), default=1)
    chunks = []
    for first in range(0, len(windows), at_once):
        tasks = [partial(task, *window) for window in windows[first : first + at_once]]
        chunks += [chunk for result in workers.run_all(tasks) for chunk in result]
    return _combine(sum(length for _, length in windows), chunks)


def digest_spans(
    files: Snapshot, spans: Sequence[Span], observe: Observer | None = None
) -> list[bytes]:
    """The digest of each span. Spans that follow each other in a file are read in one stream."""
    total = sum(span.size for span in spans)
    advance = progress.meter(total)
    runs = _runs(spans, files.tree.stream_bytes)
    own = _PerThread(min(total, CHUNK_BYTES))
    tasks = [partial(_hash_run, files, run, own, observe, advance) for run in runs]
    if files.tree.local_path is not None and total <= _ONE_THREAD_BYTES:
        results = [task() for task in tasks]
    else:
        results = workers.run_all(tasks)
    chunks = (chunk for result in results for chunk in result)
    return [
        _combine(span.size, [next(chunks) for _ in range(0, span.size, CHUNK_BYTES)])
        for span in spans
    ]


def _runs(spans: Sequence[Span], run_bytes: int) -> Iterator[list[_Chunk]]:
    run: list[_Chunk] = []
    file, start, end = "", 0, 0
    for span in spans:
        for at in range(0, span.size, CHUNK_BYTES):
            if span.file != file or span.offset + at != end or end - start >= run_bytes:
                if run:
                    yield run
                run, file, start = [], span.file, span.offset + at
            size = min(CHUNK_BYTES, span.size - at)
            end = span.offset + at + size
            run.append((span, at, size))
    if run:
        yield run


def _hash_run(
    files: Snapshot,
    run: list[_Chunk],
    own: _PerThread,
    observe: Observer | None,
    advance: progress.Advance,
) -> list[bytes]:
    first, start, _ = run[0]
    total = sum(size for _, _, size in run)
    buffer = own.buffer
    digests: list[bytes] = []
    with files.stream(first.file, first.offset + start, total) as read_into:
        while len(digests) < len(run):
            workers.stop_if_asked()
            # One read serves as many small tensors as fit the buffer.
            last, filled = len(digests), 0
            while last < len(run) and filled + run[last][2] <= len(buffer):
                last, filled = last + 1, filled + run[last][2]
            read_into(buffer[:filled])
            unhashed = buffer
            for span, at, size in run[len(digests) : last]:
                chunk, unhashed = unhashed[:size], unhashed[size:]
                digests.append(digest_bytes("chunk", chunk))
                if observe:
                    observe(span, at, chunk)
            advance(filled)
    return digests
