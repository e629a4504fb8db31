"""Takes the folders of vocabulary files out of Keras 2's `keras_metadata.pb`.

Keras clears such a path from the layer's own entry, since the file becomes an asset. It leaves a
copy in the entry of the model around the layer, of which its loader reads only the wiring.
"""

import json
import re
from collections.abc import Collection

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.publishing.rewriting.fields import edit_field

_NODES, _METADATA = 1, 5
_VOCABULARY = re.compile(rb'([{,] ?"vocabulary": ?)("(?:[^"\\]|\\.)*")')
_WIRED_MODELS = ("Functional", "Sequential")


def stable_keras_metadata(metadata: bytes, assets: Collection[str]) -> bytes:
    """`assets` has the bare names of the model's assets."""

    def without_folder(match: re.Match[bytes]) -> bytes:
        name = re.split(r"[/\\]", json.loads(match[2]))[-1]
        return match[1] + json.dumps(name).encode() if name in assets else match[0]

    def stable_text(text: bytes) -> bytes:
        if not _VOCABULARY.search(text):
            return text
        entry = json.loads(text)
        is_wired = isinstance(entry, dict) and entry.get("class_name") in _WIRED_MODELS
        return _VOCABULARY.sub(without_folder, text) if is_wired else text

    try:
        return edit_field(metadata, _NODES, lambda node: edit_field(node, _METADATA, stable_text))
    except (MalformedError, ValueError, RecursionError):  # Only Keras needs to make sense of it.
        return metadata
