"""Reads a TFLite file and what follows its flatbuffer, and hashes each byte once."""

from collections.abc import Iterable, Iterator

from tf_fingerprint_ext.errors import MalformedError, Problem, ProblemError, UnsupportedError
from tf_fingerprint_ext.formats import foreign, hdf5, keras_zip, layout
from tf_fingerprint_ext.formats.flatbuffer import Extent
from tf_fingerprint_ext.formats.tflite_file import TfliteFile, read_tflite
from tf_fingerprint_ext.formats.window import Window, window_on
from tf_fingerprint_ext.kinds import damage
from tf_fingerprint_ext.kinds.tflite.tflite_model import TfliteModel
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.scheme import hashing, tflite_id
from tf_fingerprint_ext.scheme.digests import FileDigest
from tf_fingerprint_ext.scheme.encoding import digest
from tf_fingerprint_ext.scheme.tflite_id import Surroundings, TfliteForm
from tf_fingerprint_ext.storage import archives
from tf_fingerprint_ext.storage.snapshot import Snapshot


class TwoFormatsError(UnsupportedError):
    remedy = "No converter writes such a file, so do not load it."


def read(place: Place, snapshot: Snapshot) -> TfliteModel:
    name = place.name
    damage.require(snapshot, name)
    snapshot = snapshot.nearby()
    window = window_on(snapshot, name)
    head = window.read(0, foreign.HEAD_BYTES)
    if not foreign.is_tflite(head):
        raise MalformedError("it does not begin as a TFLite file does")
    if _opens_as_another(window, head):
        raise TwoFormatsError("it is a TFLite model and a file of another format at once")
    file = read_tflite(window)
    extents = sorted({*file.extents, *_gaps(file.extents, 0, window.size)})
    spans = [hashing.Span(name, *extent) for extent in extents]
    digests = dict(zip(extents, hashing.digest_spans(snapshot, spans), strict=True))
    archive, around = _surroundings(snapshot, name, file)
    form = TfliteForm(file, digests)
    tensors = form.weights()
    fingerprint = tflite_id.tflite_fingerprint(form, tensors, around)
    # With the ID in it, this also shows a write between the parsing and the hashing.
    whole = digest("tflite file", str(fingerprint).encode(), list(digests.values()))
    return TfliteModel(
        place=place,
        snapshot=snapshot,
        fingerprint=fingerprint,
        files={name: FileDigest(window.size, whole)},
        tensors=tensors,
        assets=around.assets,
        form=form,
        around=around,
        archive=archive,
    )


def _opens_as_another(window: Window, head: bytes) -> bool:
    """Some formats need not begin at the first byte, and this ID would not vouch for them."""
    if archives.format_of(head) or foreign.is_table(window):
        return True
    return hdf5.find_signature(window) is not None or keras_zip.is_keras(window)


def _gaps(extents: Iterable[Extent], start: int, end: int) -> Iterator[Extent]:
    """The runs of bytes from `start` to `end` that no extent covers. None reaches past `end`."""
    for offset, size in (*sorted(extents), (end, 0)):
        if offset > start:
            yield Extent(start, offset - start)
        start = max(start, offset + size)


def _surroundings(
    snapshot: Snapshot, name: str, file: TfliteFile
) -> tuple[keras_zip.Archive | None, Surroundings]:
    window = window_on(snapshot, name)
    used = max([file.end, *(offset + size for offset, size in file.extents)])
    ending = keras_zip.find_ending(window)
    archive = _appended_zip(window, name, used, ending)
    members = archive.members if archive else {}
    end = min((member.header_offset for member in members.values()), default=window.size)
    gaps = _gaps(file.extents, file.end, max(used, end))
    is_opaque = (
        tflite_id.needs_all_bytes(file)
        or (ending is not None and (archive is None or end < used or bool(ending.trailing)))
        or any(block.strip(b"\0") for gap in gaps for block in snapshot.blocks(name, *gap))
    )
    all_bytes = b""
    if is_opaque:
        (all_bytes,) = hashing.digest_spans(snapshot, [hashing.Span(name, 0, window.size)])
    if archive is None:
        return None, Surroundings({}, [], all_bytes)
    assets = {
        member: FileDigest(info.file_size, hashing.digest_stream(archive.blocks(member)))
        for member, info in members.items()
    }
    compressed = sorted(layout.to_bytes(member) for member in members if archive.is_packed(member))
    return archive, Surroundings(assets, compressed, all_bytes)


def _appended_zip(
    window: Window, name: str, used: int, ending: keras_zip.Ending | None
) -> keras_zip.Archive | None:
    """None also for a zip that readers could take in two ways."""
    if ending is None or ending.offset < used:
        if window.read(used, foreign.HEAD_BYTES).lstrip(b"\0").startswith(keras_zip.SIGNATURE):
            cause = "is truncated: the zip of labels that follows the model has no end"
            raise ProblemError(Problem(name, "truncated", cause))
        return None
    try:
        return keras_zip.Archive(window)
    except UnsupportedError:
        return None
