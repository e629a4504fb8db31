"""Says which files make up an opaque model. That decides its ID, so these rules are frozen."""

import re
from dataclasses import dataclass, field

from tf_fingerprint_ext.errors import MalformedError, Problem, ProblemError
from tf_fingerprint_ext.formats import layout, manifests, onnx_file
from tf_fingerprint_ext.formats.manifests import ShardGroup
from tf_fingerprint_ext.formats.window import Window, window_of_file
from tf_fingerprint_ext.kinds.opaque import names
from tf_fingerprint_ext.kinds.opaque.names import Format
from tf_fingerprint_ext.kinds.opaque.sniffing import format_of
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.scheme.opaque_id import MAIN_FILE
from tf_fingerprint_ext.storage.tree import Entry, Listing, check_file_count, stays_inside
from tf_fingerprint_ext.text import quoted

# These mean other files on Windows or in a URL than they do here.
_NOT_PORTABLE = re.compile(r"\\|://|^[A-Za-z]:")
_OF_A_URL = re.compile(r"[%?#:]")


@dataclass(frozen=True)
class Members:
    format: Format
    by_role: dict[str, str]  # The name of each file in the model's folder.
    groups: list[ShardGroup] = field(default_factory=list)  # What is known of their sizes.


def list_files(place: Place) -> Listing:
    """What is there of the model's files. Reading the model says what is wrong with them."""
    if not place.name:
        return {n: e for n, e in place.tree.walk("").items() if not layout.is_clutter(n)}
    entry = place.tree.entry(place.name)
    wanted = [place.name]
    try:
        wanted += members_of(place, entry).by_role.values()
    except MalformedError:
        pass
    except ProblemError as error:
        if error.problem.kind == "unstable":
            raise
    check_file_count(len(wanted), "")
    listing = {place.name: entry} if entry else {}
    for name in wanted:
        if name != place.name and (found := place.tree.entry(name)):
            listing[name] = found
    return dict(sorted(listing.items()))


def members_of(place: Place, entry: Entry | None) -> Members:
    """For a model that has a main file, whose entry this is."""
    name = place.name
    found = format_of(place.tree, name, entry) if entry and entry.kind == "file" else None
    if found is Format.V1_CHECKPOINT or (found is None and names.V1_SHARD.fullmatch(name)):
        shards = names.v1_shards(name)
        by_number = {str(number): shard for number, shard in enumerate(shards) if number}
        return Members(Format.V1_CHECKPOINT, {MAIN_FILE: shards[0], **by_number})
    if found is None or entry is None:
        raise MalformedError("it is no model of any known format")
    groups = named_groups(found, window_of_file(place.tree, name, entry), name)
    by_role = {MAIN_FILE: name}
    for group in groups:
        by_role.update({shard: shard for shard in group.names})
    return Members(found, by_role, groups)


def named_groups(found: Format, window: Window, main_name: str) -> list[ShardGroup]:
    """The other files that a main file names."""
    groups = []
    if found is Format.ONNX:
        for name, least_size in onnx_file.named_files(window):
            groups.append(ShardGroup([layout.from_bytes(name)], least_size))
    elif found is Format.TFJS:
        groups = manifests.tfjs_groups(window)
    elif found is Format.INDEX:
        groups = [ShardGroup([name]) for name in manifests.indexed_shards(window)]
    plain_groups = []
    for group in groups:
        plain = [_plain_name(name, found, main_name) for name in group.names]
        plain_groups.append(ShardGroup(plain, group.least_size))
    return plain_groups


def _plain_name(name: str, found: Format, main_name: str) -> str:
    """One spelling for `./a`, `a` and `.//a`. Refuses a name that may lead out of the folder."""
    plain = "/".join(step for step in name.split("/") if step not in ("", "."))
    is_safe = bool(plain) and stays_inside(name) and not _NOT_PORTABLE.search(name)
    if found is Format.TFJS and _OF_A_URL.search(name):
        is_safe = False
    try:
        layout.to_bytes(name)
    except UnicodeEncodeError:
        is_safe = False
    if is_safe:
        return plain
    cause = f"takes weights from {quoted(name)}, which is no plain path inside its folder"
    remedy = "Put the weights beside the model, and export it again with a relative path."
    raise ProblemError(Problem(main_name, "unsafe-name", cause, remedy))
