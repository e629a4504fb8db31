"""Rewrites a `.keras` file, or its unzipped folder: the date, the addresses and the zip times."""

import os
import re
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path

from tf_fingerprint_ext.errors import IdMovedError, MalformedError
from tf_fingerprint_ext.formats import keras_json
from tf_fingerprint_ext.formats.keras_zip import CONFIG, METADATA, WEIGHTS
from tf_fingerprint_ext.kinds.reading import take_snapshot
from tf_fingerprint_ext.models.model import Place
from tf_fingerprint_ext.scheme import keras_config
from tf_fingerprint_ext.scheme.encoding import Value
from tf_fingerprint_ext.storage import packing, staging
from tf_fingerprint_ext.storage.snapshot import BLOCK_BYTES

# A quote inside a JSON string has a backslash before it, so these match keys only. Editing the
# text keeps every other byte, where parsing and writing it again would not.
_SHARED_OBJECT = re.compile(rb'([{,]\s*"shared_object_id"\s*:\s*)([0-9]+)(?=\s*[,}])')
_DATE = re.compile(rb'([{,]\s*"date_saved"\s*:\s*)"[^"\\]*"')
_FIRST_MEMBERS = {METADATA: 0, CONFIG: 1, WEIGHTS: 2}  # As Keras writes them.


def rewrite(place: Place) -> None:
    if place.name:
        _rewrite_file(Path(place.tree.address, place.name).resolve())
        return
    files = take_snapshot(place)
    for name, stable in _REWRITERS.items():
        if name in files.listing:
            place.tree.write(name, [stable(files.read(name))])


def _stable_config(config: bytes) -> bytes:
    """Keras marks an object that it meets twice with its address. We count from 1 instead."""
    numbers: dict[bytes, int] = {}
    stable = _SHARED_OBJECT.sub(
        lambda match: match[1] + b"%d" % numbers.setdefault(match[2], len(numbers) + 1), config
    )
    if stable != config and _in_the_id(stable) != _in_the_id(config):
        raise IdMovedError("its ID would change, as a layer has a setting named shared_object_id")
    return stable


def _in_the_id(config: bytes) -> Value:
    model = keras_json.parse_object(config, "its config")
    training = model.pop("compile_config", None)
    form = keras_config.canonical(model, training)
    return keras_config.encode_form([form.model, form.training])


def _stable_metadata(metadata: bytes) -> bytes:
    return _DATE.sub(rb'\1"1980-01-01@00:00:00"', metadata)


_REWRITERS = {CONFIG: _stable_config, METADATA: _stable_metadata}


def _rewrite_file(path: Path) -> None:
    staging.sweep(path.parent)
    with staging.hidden_folder(path.parent) as folder:
        stable = folder / path.name
        try:
            with zipfile.ZipFile(path) as archive:
                infos = sorted(archive.infolist(), key=_rank)
                members = (_member(archive, info) for info in infos)
                packing.write_zip(stable, members, archive.comment)
        except zipfile.BadZipFile as error:
            raise MalformedError(f"its zip structure is damaged ({error})") from error
        shutil.copymode(path, stable)
        staging.flush(folder)
        os.replace(stable, path)


def _rank(info: zipfile.ZipInfo) -> tuple[int, str]:
    """Keras adds the assets in the order in which the disk lists them."""
    return _FIRST_MEMBERS.get(info.filename, len(_FIRST_MEMBERS)), info.filename


def _member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> packing.ZipMember:
    if stable := _REWRITERS.get(info.filename):
        keras_json.check_size(info.file_size, f"its {info.filename}")
        content = stable(archive.read(info))
        return packing.ZipMember(info.filename, len(content), [content])
    return packing.ZipMember(info.filename, info.file_size, _blocks(archive, info))


def _blocks(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[bytes]:
    with archive.open(info) as member:
        while block := member.read(BLOCK_BYTES):
            yield block
