"""Hashes runs of bytes in fixed-size chunks, on all cores and in bounded memory."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple, TypeVar

from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.formats.slices import SlicedTensor
from tf_fingerprint_ext.scheme.encoding import digest, digest_bytes
from tf_fingerprint_ext.storage.local import Folder
from tf_fingerprint_ext.support.text import quoted

T = TypeVar("T")

CHUNK_BYTES = 2**20  # Part of the scheme. It also fits a core's cache between read and hash.
TASK_BYTES = 16 * CHUNK_BYTES
_SLICED_TASK_BYTES = 4 * CHUNK_BYTES
_DEFAULT_MOST_THREADS = 8

# Called with the bytes done and the bytes in all, as a pass over files advances.
on_progress: ContextVar[Callable[[int, int], None] | None] = ContextVar("on_progress", default=None)


class Span(NamedTuple):
    file: str
    offset: int
    size: int


def thread_count() -> int:
    setting = os.environ.get("TF_FINGERPRINT_THREADS", "").strip()
    if not setting:
        affinity = getattr(os, "sched_getaffinity", None)
        return min(len(affinity(0)) if affinity else os.cpu_count() or 1, _DEFAULT_MOST_THREADS)
    if not (setting.isascii() and setting.isdigit() and len(setting) < 5 and int(setting) > 0):
        raise UsageError(
            f"TF_FINGERPRINT_THREADS is {quoted(setting)}. Use a number from 1 to 9999."
        )
    return int(setting)


def run_tasks(tasks: Sequence[tuple[int, Callable[[], T]]]) -> list[T]:
    """Runs each `(bytes that it reads, task)`, and returns the results in order."""
    total, done, report = sum(size for size, _ in tasks), 0, on_progress.get()
    threads = thread_count()
    pool = ThreadPoolExecutor(threads) if threads > 1 and total > TASK_BYTES else None
    results = []
    try:
        for (size, _), result in zip(tasks, _start(pool, [t for _, t in tasks]), strict=True):
            results.append(result())
            done += size
            if report:
                report(done, total)
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)
    return results


def _start(pool: ThreadPoolExecutor | None, tasks: list[Callable[[], T]]) -> list[Callable[[], T]]:
    try:
        return [pool.submit(task).result for task in tasks] if pool else tasks
    except RuntimeError:  # No thread can start, as when a model is saved from an atexit handler.
        return tasks


def _chunk_digests(data: bytes | bytearray) -> list[bytes]:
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


def digest_sliced(tensor: SlicedTensor, size: int) -> bytes:
    def task(offset: int, length: int) -> list[bytes]:
        return _chunk_digests(tensor.read(offset, length))

    ranges = [(at, min(_SLICED_TASK_BYTES, size - at)) for at in range(0, size, _SLICED_TASK_BYTES)]
    results = run_tasks([(length, partial(task, at, length)) for at, length in ranges])
    return _combine(size, [chunk for result in results for chunk in result])


def digest_spans(folder: Folder, spans: Sequence[Span]) -> list[bytes]:
    """The digest of each span. The spans of one file must follow each other without a gap."""
    tasks = [
        (sum(sizes), partial(_hash_run, folder, file, offset, sizes))
        for file, offset, sizes in _runs(spans)
    ]
    chunks = (chunk for result in run_tasks(tasks) for chunk in result)
    return [
        _combine(span.size, [next(chunks) for _ in range(0, span.size, CHUNK_BYTES)])
        for span in spans
    ]


def _runs(spans: Sequence[Span]) -> Iterator[tuple[str, int, list[int]]]:
    """Groups adjacent chunks into tasks: the file, the first offset, and each chunk's size."""
    file, start, end = "", 0, 0
    sizes: list[int] = []
    for span in spans:
        stop = span.offset + span.size
        for offset in range(span.offset, stop, CHUNK_BYTES):
            if span.file != file or offset != end or end - start >= TASK_BYTES:
                if sizes:
                    yield file, start, sizes
                file, start, sizes = span.file, offset, []
            end = min(offset + CHUNK_BYTES, stop)
            sizes.append(end - offset)
    if sizes:
        yield file, start, sizes


def _hash_run(folder: Folder, file: str, offset: int, sizes: list[int]) -> list[bytes]:
    buffer = memoryview(bytearray(min(sum(sizes), CHUNK_BYTES)))
    digests: list[bytes] = []
    with folder.open(file) as read_into:
        while len(digests) < len(sizes):
            # One read serves as many small tensors as fit the buffer.
            last, filled = len(digests), 0
            while last < len(sizes) and filled + sizes[last] <= len(buffer):
                last, filled = last + 1, filled + sizes[last]
            read_into(buffer[:filled], offset)
            offset += filled
            at = 0
            for size in sizes[len(digests) : last]:
                digests.append(digest_bytes("chunk", buffer[at : at + size]))
                at += size
    return digests
