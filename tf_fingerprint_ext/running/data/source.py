"""What every form of data offers, and the file that most forms are read from."""

import abc
import contextlib
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

from tf_fingerprint_ext.errors import FingerprintError, LimitError, UsageError
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running.arrays import Batch
from tf_fingerprint_ext.storage.paths import PathLike, path_text, read_whole
from tf_fingerprint_ext.support import progress
from tf_fingerprint_ext.text import printable

UNNAMED = "input_{}"  # An array that was given by position.
OWN_LABELS = "<labels>"  # The subfolders of images, or the second item of a dataset's elements.
CHUNK_BYTES = 2**22
FORMS = "Give an .npy, .npz, .csv, .tsv, .parquet, .txt or TFRecord file, or a folder of images."
_FETCHED_BYTES = 2**31
_QUOTED = re.compile(r"""b?['"].*['"]""")

Specs = Sequence[TensorSpec] | None


class MisfitError(UsageError):
    """The data is sound, but it is not what these inputs take."""


class Source(abc.ABC):
    def __init__(self, where: str) -> None:
        self.where = where  # For messages.
        self.notes: list[str] = []  # Reading may add to them.
        self.class_names: Sequence[str] = ()

    def has(self, name: str) -> bool:
        """Whether it has a column or an array of this name, which could be the labels."""
        return False

    def in_use(self) -> contextlib.AbstractContextManager[None]:
        """Surrounds all reading of the chunks."""
        return contextlib.nullcontext()

    @abc.abstractmethod
    def chunks(self, specs: Specs, labels: Sequence[str]) -> Iterator[Batch]:
        """Arrays by name, for some rows at a time. They include the named `labels`."""


class DataFile:
    """A file on a disk is streamed. A pipe or a URL is read into memory."""

    def __init__(self, path: PathLike) -> None:
        self._path = path_text(path)
        self.where = printable(self._path)
        self.name = os.path.basename(self._path.partition("?")[0]).lower()
        self._content = None
        if not os.path.isfile(self._path):
            with reading(self.where):
                self._content = read_whole(path, _FETCHED_BYTES)
            if self._content is None:
                raise UsageError(f"There is no file of data at {self.where}. Check the path.")

    def open(self) -> BinaryIO:
        return open(self._path, "rb") if self._content is None else io.BytesIO(self._content)

    def start(self, size: int) -> bytes:
        with reading(self.where), self.open() as file:
            return file.read(size)

    def size(self) -> int:
        return os.path.getsize(self._path) if self._content is None else len(self._content)


def with_progress(chunks: Iterable[Batch], file: BinaryIO, size: int) -> Iterator[Batch]:
    """Reports how far into the `file` the chunks have come."""
    advance, done = progress.meter(size), 0
    for chunk in chunks:
        yield chunk
        position = max(done, file.tell())
        advance(position - done)
        done = position


@contextlib.contextmanager
def reading(where: str, remedy: str = FORMS) -> Iterator[None]:
    """numpy, pandas, zipfile and gzip have no common base for damage, and they quote values."""
    try:
        yield
    except UnicodeError:
        raise UsageError(f"{where} is not text in UTF-8. Save it in that encoding.") from None
    except LimitError as error:
        raise UsageError(f"Cannot read {where}: {error}. Copy it to a disk first.") from None
    except (FingerprintError, MemoryError):
        raise
    except Exception as error:
        cause = _QUOTED.sub("...", printable(str(error).strip())).rstrip(".")
        raise UsageError(f"Cannot read the data in {where}: {cause}. {remedy}") from None
