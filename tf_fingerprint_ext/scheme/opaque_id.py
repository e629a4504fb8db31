"""The ID of a model that is known only by its bytes. docs/format-opaque.md freezes these rules."""

from collections.abc import Mapping
from typing import Any

from tf_fingerprint_ext.fingerprint import OPAQUE, PARTS, Fingerprint
from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.scheme.digests import FileDigest, model_id
from tf_fingerprint_ext.scheme.encoding import digest

MAIN_FILE = ""  # The role of the file that a loader is given. No other file can have this name.


def opaque_fingerprint(by_role: Mapping[str, FileDigest]) -> Fingerprint:
    """A file's role is the name by which the model finds it, and so never the model's own name."""
    files = sorted((layout.to_bytes(role), file.digest) for role, file in by_role.items())
    # Any byte may belong to any part, so no part may stay equal when a byte changes.
    parts: dict[str, Any] = {part: digest(f"opaque {part}", files).hex() for part in PARTS}
    return Fingerprint(model_id(parts, OPAQUE), kind=OPAQUE, **parts)
