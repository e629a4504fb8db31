"""Checks what is cheap and certain about an opaque model: that its files are there, and whole."""

from collections.abc import Iterator

from tf_fingerprint_ext.errors import MalformedError, Problem, ProblemError
from tf_fingerprint_ext.formats import foreign, keras_zip, manifests, pytorch_file
from tf_fingerprint_ext.formats.window import Window, window_of_listed
from tf_fingerprint_ext.formats.wire_reader import DELIMITED, WireReader
from tf_fingerprint_ext.kinds import damage
from tf_fingerprint_ext.kinds.opaque import sniffing
from tf_fingerprint_ext.kinds.opaque.members import Members
from tf_fingerprint_ext.kinds.opaque.names import ORBAX_UNFINISHED, Format
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.text import count

_GRAPH_DEF = 2  # Its field in a MetaGraphDef.


def problems(members: Members, snapshot: Snapshot, main_name: str) -> list[Problem]:
    files = list(dict.fromkeys(members.by_role.values()))
    found = [problem for name in files if (problem := damage.unusable(snapshot, name))]
    if found:
        return found
    found += _short_groups(members, snapshot)
    for name in files:
        own_format = _format_of_member(members, name, main_name)
        try:
            with damage.blamed_on(name):
                _require_whole(own_format, window_of_listed(snapshot, name), name)
        except ProblemError as error:
            found.append(error.problem)
    return [damage.web_page(snapshot, problem.file) or problem for problem in found]


def _format_of_member(members: Members, name: str, main_name: str) -> Format | None:
    """None for raw bytes."""
    if name == main_name or members.format in (Format.V1_CHECKPOINT, Format.ORBAX):
        return members.format
    if members.format is Format.INDEX:
        return shard_format(name)
    return None


def shard_format(name: str) -> Format:
    """Loaders go by the name of a shard, and unpickle one that has any other."""
    return Format.SAFETENSORS if name.endswith(".safetensors") else Format.PYTORCH


def _short_groups(members: Members, snapshot: Snapshot) -> Iterator[Problem]:
    for shards, least_size in members.groups:
        size = sum(snapshot.listing[name].size for name in shards)
        if size >= least_size or not shards:
            continue
        if len(shards) == 1:
            yield damage.too_short(shards[0], size, least_size)
        else:
            cause = (
                f"or another of its {len(shards):,} shards is truncated: together they have "
                f"{count(size, 'byte')}, expected {least_size:,}"
            )
            shortest = min(shards[:-1], key=lambda name: snapshot.listing[name].size)
            yield Problem(shortest, "truncated", cause)


def _require_whole(found: Format | None, window: Window, name: str) -> None:
    if found is Format.ORBAX and ORBAX_UNFINISHED in name:
        remedy = "Wait until the save has ended, or use an earlier step."
        raise ProblemError(Problem(name, "truncated", "belongs to an unfinished save", remedy))
    if found in (None, Format.ORBAX, Format.ONNX, Format.TFJS, Format.INDEX):
        return  # The last three were parsed to find their files.
    if not window.size:
        raise ProblemError(damage.empty(name))
    head = window.read(0, foreign.HEAD_BYTES)
    if found is Format.SAFETENSORS:
        expected = manifests.safetensors_size(window)
        if window.size < expected:
            raise ProblemError(damage.too_short(name, window.size, expected))
    elif found is Format.PYTORCH and not head.startswith(keras_zip.SIGNATURE):
        is_tar = head[257:262] == b"ustar"  # The first releases wrote these.
        if not is_tar and not pytorch_file.may_be_pickle(window):
            raise MalformedError("it is neither a zip archive nor a pickle")
    elif found in (Format.PYTORCH, Format.TASK):
        if keras_zip.find_ending(window) is None:
            raise ProblemError(Problem(name, "truncated", "lacks the end of its zip archive"))
    elif found is Format.V1_CHECKPOINT:
        if not foreign.is_table(window):
            raise ProblemError(Problem(name, "truncated", "lacks the end of its table"))
    elif found is Format.ORT:
        if head[4:8] != b"ORTM":
            raise MalformedError("it does not begin as an .ort file does")
    elif found is Format.META_GRAPH and not sniffing.is_text_meta_graph(head):
        reader = WireReader(window)
        if _GRAPH_DEF not in reader.last_fields(reader.whole, DELIMITED):
            raise MalformedError("it holds no graph")
