"""Turns a path or a URL into the tree that serves it, or into a file's bytes."""

import importlib.util
import os
import re
import sys

from tf_fingerprint_ext.errors import LimitError, ProblemError, StorageError, UsageError
from tf_fingerprint_ext.storage import mlflow_uris
from tf_fingerprint_ext.storage.gfile import GfileTree
from tf_fingerprint_ext.storage.local import LocalTree, resolve
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Tree, cannot
from tf_fingerprint_ext.storage.urls import AzureTree, GcsTree, S3Tree, UrlTree, WebTree
from tf_fingerprint_ext.support import limits
from tf_fingerprint_ext.support.optional import tensorflow
from tf_fingerprint_ext.text import quoted

PathLike = str | bytes | os.PathLike[str] | os.PathLike[bytes]

_URL = re.compile(r"((?:[A-Za-z]+::)*[A-Za-z][A-Za-z0-9+.-]+)://")
_TREES: dict[str, type[UrlTree]] = {
    "s3": S3Tree,
    "s3a": S3Tree,
    "gs": GcsTree,
    "gcs": GcsTree,
    "az": AzureTree,
    "abfs": AzureTree,
    "abfss": AzureTree,
    "http": WebTree,
    "https": WebTree,
}
_EXTRAS: dict[type[UrlTree], str] = {S3Tree: "s3", GcsTree: "gcs"}


def path_text(path: PathLike) -> str:
    try:
        text = os.fsdecode(path)
    except TypeError:
        text = ""
    if not text or "\0" in text:
        raise UsageError(f"{quoted(repr(path))} is not a path. Give the folder or file of a model.")
    return text


def scheme_of(text: str) -> str:
    """The scheme of a URL; "" for a path on a disk."""
    match = _URL.match(text)
    return match[1] if match else ""


def tree_at(path: PathLike) -> Tree:
    """Resolves a path as TensorFlow does, which folds `link/..` as text and follows no link."""
    text = path_text(path)
    if mlflow_uris.is_uri(text):
        return mlflow_uris.download(text)
    if scheme_of(text) in ("", "file"):
        return LocalTree(text, resolve(os.path.abspath(_on_disk(text))))
    return _remote(text)


def file_at(path: PathLike, through_link: bool = False) -> tuple[Tree, str]:
    """The folder and name of a file, resolved as the operating system and Keras do.

    With `through_link`, a link to a file gives the file itself, which is what a writer wants.
    """
    text = path_text(path)
    if mlflow_uris.is_uri(text):
        return mlflow_uris.download(text).split()
    if scheme_of(text) in ("", "file"):
        find = os.path.realpath if through_link else resolve
        return LocalTree(text, find(_on_disk(text))).split()
    return _remote(text).split()


def _on_disk(text: str) -> str:
    if not scheme_of(text):
        return text
    path = text.removeprefix("file://").partition("/")[2]  # TensorFlow drops the host.
    return path if os.path.splitdrive(path)[0] else f"/{path}"  # As in file:///Z:/models.


def tensorflow_opens(address: str) -> bool:
    """Whether TensorFlow, which this imports for a URL, can read and write the address itself."""
    scheme = scheme_of(address)
    if not scheme:
        return True
    return scheme in tensorflow(f"The path {quoted(address)}").io.gfile.get_registered_schemes()


def _remote(url: str) -> Tree:
    scheme = scheme_of(url)
    kind = _TREES.get(scheme, UrlTree)
    # What TensorFlow will load is checked through TensorFlow's own client, with its settings. GCS
    # is the exception: both clients reach one service, and only gcsfs tells versions apart.
    if kind is not GcsTree and sys.modules.get("tensorflow") and tensorflow_opens(url):
        return GfileTree(url)
    failure = _lack_of_client(url, scheme)
    if failure is None:
        return kind(url)
    if _has_tensorflow() and tensorflow_opens(url):
        return GfileTree(url)
    raise failure


def _has_tensorflow() -> bool:
    if "tensorflow" in sys.modules:
        return sys.modules["tensorflow"] is not None
    return importlib.util.find_spec("tensorflow") is not None


def _lack_of_client(url: str, scheme: str) -> StorageError | None:
    import fsspec

    for protocol in scheme.split("::"):
        try:
            fsspec.get_filesystem_class(protocol)
        except ValueError:
            remedy = (
                "Check its spelling. A scheme that only TensorFlow knows needs TensorFlow, and any "
                "other needs its fsspec package"
            )
            return cannot("open", url, f"the scheme {quoted(protocol)} is unknown", remedy)
        except ImportError as error:
            extra = _EXTRAS.get(_TREES.get(protocol, UrlTree))
            remedy = f"Install tf_fingerprint_ext with the extra [{extra}]" if extra else str(error)
            return cannot("open", url, "its client is not installed", remedy.rstrip("."))
    return None


def read_whole(path: PathLike, most: int) -> bytes | None:
    """The bytes of a file, a URL or a pipe, or None if there is no such file.

    Raises:
        LimitError: it has more than `most` bytes.
    """
    text = path_text(path)
    return _from_url(text, most) if scheme_of(text) else _from_disk(text, most)


def _from_disk(path: str, most: int) -> bytes | None:
    # Opened by the name as given: a pipe such as /dev/fd/63 has no size, and no real path.
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > most:
                raise LimitError("its size in bytes", most)
            return limits.read_within(file, most)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None
    except OSError as error:
        raise cannot("read", path, error.strerror) from error


def _from_url(url: str, most: int) -> bytes | None:
    folder, name = file_at(url)
    if isinstance(folder, WebTree):
        return folder.read_within(name, most)
    entry = folder.entry(name)
    if entry is None or entry.kind != "file":
        return None
    if entry.size > most:
        raise LimitError("its size in bytes", most)
    try:
        return Snapshot(folder, {name: entry}).read(name)
    except ProblemError as error:
        raise cannot("read", url, f"it {error.problem.cause}", "Try again") from error
