"""Keras files and checkpoints that other people published. They lie beside the checkout."""

import csv
import shutil

import pytest

from tests.kind_files import PUBLIC
from tests.support import cli

ANSWERS = {
    "other-hdf5": (2, "Keras did not write it"),
    "checkpoint": (0, "in the V1 format"),
}


def listed(wanted):
    manifest = PUBLIC / "manifest.tsv"
    lines = manifest.read_text().splitlines() if manifest.exists() else []
    return [
        pytest.param(row["kind"], PUBLIC / row["name"] / row["file"], id=row["file"])
        for row in csv.DictReader(lines, delimiter="\t")
        if row["kind"] not in ("savedmodel", "archive") and has_id(row) == wanted
    ]


def has_id(row):
    return row["kind"] in ("keras", "h5", "tflite", "graphdef") or row["file"].endswith(".index")


@pytest.mark.parametrize(("kind", "path"), listed(True))
def test_it_has_an_id_and_fails_when_cut_in_half(kind, path, tmp_path):
    shown = cli("show", "--json", path)
    assert shown.code == 0 and cli("verify", path, "--expect", shown.json["pin"]).code == 0
    folder = shutil.copytree(path.parent, tmp_path / "copy", copy_function=shutil.copyfile)
    pattern = f"{path.stem}.[di]*" if kind == "checkpoint" else path.name
    for file in folder.glob(pattern):
        whole = file.read_bytes()
        file.write_bytes(whole[: len(whole) // 2])
        for command in ("show", "verify"):
            run = cli(command, folder / path.name)
            assert run.code == 1 and file.name in run.out + run.err
        file.write_bytes(whole)


@pytest.mark.parametrize(("kind", "path"), listed(False))
@pytest.mark.parametrize("name", ["model.bin", "model.h5"])
def test_it_is_named_for_what_it_is(kind, path, name, tmp_path):
    run = cli("show", shutil.copyfile(path, tmp_path / name))
    code, words = ANSWERS[kind]
    assert run.code == code and words in run.out + run.err
