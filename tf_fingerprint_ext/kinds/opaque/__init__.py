"""The kind `opaque`: a model in a format that we do not parse, known only by its bytes.

`names.py` lists the formats, and `members.py` says which files belong to a model.
"""

from collections.abc import Iterable
from types import MappingProxyType

from tf_fingerprint_ext.fingerprint import OPAQUE
from tf_fingerprint_ext.kinds.kind import Kind, ModelCandidate
from tf_fingerprint_ext.kinds.opaque import names
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.storage.tree import Entry, Listing, Tree


class OpaqueKind(Kind):
    name, title = OPAQUE, "a model in another format, such as ONNX"
    suffixes = MappingProxyType({end: found.value for end, found in names.BY_SUFFIX.items()})

    def find(self, tree: Tree, entry: Entry | None, children: Listing) -> Place | None:
        from tf_fingerprint_ext.kinds.opaque import finding

        return finding.find(tree, entry, children)

    def find_candidates(self, folder: Tree, children: Listing) -> Iterable[ModelCandidate]:
        from tf_fingerprint_ext.kinds.opaque import finding

        return finding.find_candidates(folder, children)

    def may_own(self, name: str, head: bytes) -> bool:
        from tf_fingerprint_ext.kinds.opaque import sniffing

        if names.format_by_name(name) or name in names.ORBAX_MARKERS:
            return True
        if name.endswith(names.BROWSER_WEIGHTS) or name == "weights.bin":
            return True
        is_v1_shard = ".ckpt" in name and names.V1_SHARD.fullmatch(name)
        return bool(is_v1_shard or names.TFJS_SHARD.fullmatch(name)) or sniffing.may_be_opaque(head)

    def list_files(self, place: Place) -> Listing:
        from tf_fingerprint_ext.kinds.opaque import members

        return members.list_files(place)

    def read(self, place: Place, snapshot: Snapshot) -> Model:
        from tf_fingerprint_ext.kinds.opaque import opaque_model

        return opaque_model.read(place, snapshot)

    def entry_files(self, place: Place) -> list[str]:
        return [place.name] if place.name else list(names.ORBAX_MARKERS)


KIND = OpaqueKind()
