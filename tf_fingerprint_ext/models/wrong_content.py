"""Says what a file really holds, where a Keras file or a checkpoint was expected."""

import contextlib
from collections.abc import Iterator

from tf_fingerprint_ext.errors import MalformedError, Problem, ProblemError
from tf_fingerprint_ext.formats import foreign, hdf5, keras_zip
from tf_fingerprint_ext.formats.window import Window
from tf_fingerprint_ext.models import damage
from tf_fingerprint_ext.models.datasets import window_on
from tf_fingerprint_ext.storage.snapshot import Snapshot

_DOWNLOAD = "Download it again from a link to the raw file, signed in if the site requires that."


def require(snapshot: Snapshot, name: str) -> None:
    """Raises ProblemError if the file is missing, or is what a failed download leaves."""
    if problem := damage.unusable(snapshot, name) or web_page(snapshot, name):
        raise ProblemError(problem)
    if not snapshot.listing[name].size:
        raise ProblemError(damage.empty(name))


def web_page(snapshot: Snapshot, name: str) -> Problem | None:
    entry = snapshot.listing.get(name)
    if entry is None or entry.kind != "file":
        return None
    if foreign.is_web_page(window_on(snapshot, name).read(0, foreign.HEAD_BYTES)):
        cause = "is an HTML or XML page, such as a server sends for an error or a login"
        return Problem(name, "web-page", cause, _DOWNLOAD)
    return None


def require_zip(snapshot: Snapshot, name: str) -> None:
    require(snapshot, name)
    window = window_on(snapshot, name)
    if keras_zip.find_ending(window) is not None:
        return
    if keras_zip.SIGNATURE.startswith(window.read(0, len(keras_zip.SIGNATURE))):
        cause = "is truncated: it begins as a zip archive, but the archive's end is missing"
        raise ProblemError(Problem(name, "truncated", cause))
    raise ProblemError(MalformedError("it is neither a zip archive nor an HDF5 file").problem(name))


def require_hdf5(window: Window, name: str) -> None:
    head = window.read(0, len(hdf5.SIGNATURE))
    stated = hdf5.stated_size(window)
    if stated is not None and stated > window.size:
        raise ProblemError(damage.too_short(name, window.size, stated))
    if stated is None and window.size < hdf5.HEADER_BYTES and hdf5.SIGNATURE.startswith(head):
        raise ProblemError(Problem(name, "truncated", "is truncated within its header"))
    if hdf5.find_signature(window) is not None:
        return
    if head.startswith(hdf5.SIGNATURE[:4]):
        remedy = "Copy it again as binary. In Git, mark the file `-text` in .gitattributes."
        raise ProblemError(Problem(name, "line-ends", "had its line ends converted", remedy))
    raise MalformedError("it does not begin as an HDF5 file does")


@contextlib.contextmanager
def blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except MalformedError as error:
        raise ProblemError(error.problem(name)) from None
