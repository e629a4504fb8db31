"""The lock file: a header, then one line of ID and path for each model, sorted by path."""

import codecs
import json
import re
from collections.abc import Mapping

from tf_fingerprint_ext.errors import MalformedError
from tf_fingerprint_ext.fingerprint import parse_id
from tf_fingerprint_ext.support.text import quoted

VERSION = 1
_NAME = "tf-fingerprint-lock"
_LINE_END = re.compile(r"\r\n|\r|\n")


def encode_lock(models: Mapping[str, str]) -> bytes:
    lines = [f"{_NAME} {VERSION}"]
    for path in sorted(models):
        plain = path.isprintable() and path == path.strip() and not path.startswith('"')
        lines.append(f"{models[path]}  {path if plain else json.dumps(path)}")
    return "".join(f"{line}\n" for line in lines).encode()


def decode_lock(data: bytes) -> dict[str, str]:
    """Accepts what editors and Git make of a text file: any line ends, a BOM, blank lines."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise MalformedError(f"byte {error.start} is not UTF-8") from error
    numbered = enumerate((line.strip() for line in _LINE_END.split(text.rstrip("\x1a"))), start=1)
    lines = [(number, line) for number, line in numbered if line and not line.startswith("#")]
    header = lines[0][1].split() if lines else []
    if len(header) != 2 or header[0] != _NAME:
        raise MalformedError(f"it does not begin with '{_NAME} {VERSION}'")
    if header[1] != str(VERSION):
        raise MalformedError(
            f"it has version {quoted(header[1])}, which needs a newer tf_fingerprint_ext"
        )
    models: dict[str, str] = {}
    for number, line in lines[1:]:
        try:
            model_id, path = line.split(None, 1)
            path = json.loads(path) if path.startswith('"') else path
            model_id = parse_id(model_id, "The ID")
        except ValueError as error:
            raise MalformedError(
                f"line {number}, {quoted(line)}, is not an ID and a path"
            ) from error
        if models.setdefault(path, model_id) != model_id:
            raise MalformedError(f"line {number} gives {quoted(path)} a second ID")
    return models
