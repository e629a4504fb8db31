"""Keras files in every wrapping, their damage, and what is refused as ambiguous."""

import json
import random
import shutil
import tarfile
import warnings
import zipfile

import h5py
import numpy as np
import pytest

import tf_fingerprint_ext as tfe
from fuzz.other_kinds import config_seeds, fuzz_config
from tests.kind_files import (
    KINDS,
    WEIGHTS,
    copied,
    edited_config,
    edited_weights,
    members,
    model_at,
    problem_of,
    zipped,
)
from tests.support import cli, flip, python
from tests.test_release_kinds import IDS
from tf_fingerprint_ext.support import limits

KERNEL = "layers/dense/vars/0"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%b\nsize 26372\n" % (b"0" * 64)


def id_of(path):
    return tfe.compute_fingerprint(path).id


@pytest.fixture
def archive(tmp_path):
    return copied("keras3.keras", tmp_path)


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
@pytest.mark.parametrize("name", ["m.keras", "m.zip", "blob"])
def test_any_compression_and_any_name(tmp_path, method, name):
    again = zipped(tmp_path / name, members(KINDS / "recorded.keras"), method)
    assert id_of(again) == IDS["recorded.keras"][1]


def test_a_folder_with_assets_and_clutter(tmp_path):
    shutil.unpack_archive(KINDS / "recorded.keras", tmp_path, "zip")
    for name in ("README.md", "assets/.DS_Store", "tokenizer.json"):
        (tmp_path / name).write_text("x")
    assert id_of(tmp_path) == IDS["recorded.keras"][1]
    assert model_at(tmp_path).notes() == [
        "The ID does not cover tokenizer.json, which `load_model` does not read."
    ]
    (tmp_path / "assets/more.txt").write_text("x")
    assert id_of(tmp_path) != IDS["recorded.keras"][1]


@pytest.mark.parametrize(
    ("packed", "inner"),
    [
        ("keras3.keras", "keras3.keras"),
        ("unzipped", "unzipped"),
        ("keras2.h5", "keras2.h5"),
        ("sharded", "sharded/m.weights.json"),
        ("tf2", "tf2"),
    ],
)
def test_an_archive_stands_for_the_one_model_in_it(tmp_path, packed, inner):
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["rows"] = [1, 2]
    with tarfile.open(tmp_path / "m.tar.gz", "w:gz") as tar:
        tar.add(KINDS / packed, f"deep/{packed}")
        tar.add(tmp_path / "data.h5", "data.h5")
    assert id_of(tmp_path / "m.tar.gz") == IDS[inner][1]


def test_reading_imports_neither_keras_nor_tensorflow():
    code = (
        "import sys, tf_fingerprint_ext as tfe; [*map(tfe.compute_fingerprint, sys.argv[1:])];"
        "print({'keras', 'tf_keras', 'tensorflow'} & set(sys.modules))"
    )
    assert python(code, *(KINDS / name for name in IDS)) == "set()\n"


@pytest.mark.parametrize("name", ["keras3.keras", "keras2.h5", "keras3.weights.h5"])
@pytest.mark.parametrize(
    ("damage", "kind", "words"),
    [
        (lambda data: data[: len(data) // 2], "truncated", "is truncated"),
        (lambda data: data[:-1], "truncated", "is truncated"),
        (lambda data: data[:3], "truncated", "is truncated"),
        (lambda data: b"", "empty", "is empty"),
        (lambda data: POINTER, "lfs-pointer", "git lfs pull"),
        (lambda data: b"\n<!DOCTYPE html><title>404</title>", "web-page", "Download it again"),
        (lambda data: b'<?xml version="1.0"?><Error>', "web-page", "Download it again"),
        (lambda data: bytes(len(data)), "corrupt", "Copy the model again"),
    ],
)
def test_damage_is_named(tmp_path, name, damage, kind, words):
    path = tmp_path / name
    path.write_bytes(damage((KINDS / name).read_bytes()))
    problem = problem_of(path)
    assert (problem.file, problem.kind) == (name, kind) and words in str(problem)
    assert [cli(command, path).code for command in ("show", "verify", "write")] == [1, 1, 1]


@pytest.mark.parametrize("member", ["metadata.json", "config.json", WEIGHTS, "vocabulary.txt"])
def test_a_failed_crc_names_the_member(tmp_path, member):
    path = copied("recorded.keras", tmp_path)
    (data,) = (data for name, data in members(path).items() if name.endswith(member))
    for at in (0, len(data) - 1):
        at += (KINDS / "recorded.keras").read_bytes().index(data)
        flip(path, at)
        problem = problem_of(path)
        assert (
            problem.kind == "changed" and "CRC fails" in problem.cause and member in problem.cause
        )
        flip(path, at)


def test_large_tensors_are_summed_across_threads(archive):
    with edited_weights(archive) as file:
        file["vars/0"] = np.arange(2**23 + 5, dtype="int32")
    values = b"".join(model_at(archive).values(b"vars/0"))
    assert values == np.arange(2**23 + 5, dtype="<i4").tobytes()
    flip(archive, 2**24)
    assert "CRC fails" in problem_of(archive).cause


def test_hdf5_under_a_keras_name(tmp_path):
    path = shutil.copy(KINDS / "keras2.h5", tmp_path / "m.keras")
    shown = cli("show", "--json", path).json
    assert (shown["kind"], shown["id"]) == IDS["keras2.h5"] and "Rename it" in shown["notes"][0]
    run = cli("verify", path)
    assert run.code == 1 and "is an HDF5 file under a .keras name" in run.out
    assert tfe.verify(path, expect=shown["pin"]).ok


def test_an_archive_under_an_hdf5_name(tmp_path):
    path = shutil.copy(KINDS / "recorded.keras", tmp_path / "m.h5")
    assert [problem.kind for problem in tfe.verify(path).problems] == ["misnamed"]


def test_line_ends_converted_in_hdf5(tmp_path):
    (tmp_path / "m.h5").write_bytes((KINDS / "keras2.h5").read_bytes().replace(b"\r\n", b"\n"))
    assert problem_of(tmp_path / "m.h5").kind == "line-ends"


def test_a_heap_in_which_hdf5_would_loop(tmp_path):
    data = bytearray((KINDS / "keras2.h5").read_bytes())
    first_object = data.index(b"GCOL") + 16
    data[first_object : first_object + 16] = bytes(16)
    (tmp_path / "m.h5").write_bytes(data)
    assert "a heap of strings in it is garbled" in problem_of(tmp_path / "m.h5").cause


def test_a_type_on_which_hdf5_would_crash(tmp_path):
    data = (KINDS / "keras2.h5").read_bytes().replace(b"backend\0\x19\x01", b"backend\0\x19\x03")
    (tmp_path / "m.h5").write_bytes(data)
    assert problem_of(tmp_path / "m.h5").kind == "corrupt"


def test_a_zipped_folder_is_not_what_keras_loads(archive):
    zipped(archive, {f"model/{name}": data for name, data in members(archive).items()})
    assert "Zip the folder's contents" in str(problem_of(archive))


@pytest.mark.parametrize("name", ["config.json", WEIGHTS])
def test_a_missing_file_or_member(archive, tmp_path, name):
    folder = copied("unzipped", tmp_path)
    (folder / name).unlink()
    assert (problem_of(folder).file, problem_of(folder).kind) == (name, "missing")
    zipped(archive, {other: data for other, data in members(archive).items() if other != name})
    assert f"without {name}" in problem_of(archive).cause


def test_assets_that_keras_would_skip(tmp_path):
    contents = members(KINDS / "recorded.keras")
    del contents["metadata.json"]
    assert "skips the model's assets" in problem_of(zipped(tmp_path / "m.keras", contents)).cause


def test_a_config_of_another_tool_makes_no_keras_folder(tmp_path):
    (tmp_path / "config.json").write_text('{"epochs": 3}')
    shutil.copy(KINDS / "keras3.weights.h5", tmp_path / WEIGHTS)
    run = cli("show", tmp_path)
    assert run.code == 2 and f"Its {WEIGHTS} is named as an HDF5 file" in run.err


@pytest.mark.parametrize("shard", ["m_00000.weights.h5", "m_00001.weights.h5"])
def test_a_missing_shard(tmp_path, shard):
    folder = copied("sharded", tmp_path)
    (folder / shard).unlink()
    problem = problem_of(folder / "m.weights.json")
    assert (problem.file, problem.kind) == (shard, "missing")


def test_shards_that_disagree_with_their_map(tmp_path):
    index = copied("sharded", tmp_path) / "m.weights.json"
    text = index.read_text()
    index.write_text(text.replace("m_00000", "m_00001"))
    assert "the list of shards puts elsewhere" in problem_of(index).cause
    index.write_text(text.replace("m_00001", "../m_00001"))
    assert "does not lie beside it" in problem_of(index).cause


@pytest.mark.parametrize(
    "name", ["config.json", "Config.JSON", "./config.json", "assets/../x", "assets\\x", "/x"]
)
def test_members_that_could_land_on_another(archive, name):
    with warnings.catch_warnings(), zipfile.ZipFile(archive, "a") as opened:
        warnings.simplefilter("ignore")
        opened.writestr(name, "{}")
    assert problem_of(archive).kind == "unsupported"


def test_a_member_whose_name_python_cuts_short(archive):
    archive.write_bytes(archive.read_bytes().replace(b"metadata.json", b"\0etadata.json"))
    assert "is not a plain path" in problem_of(archive).cause


def test_a_repeated_key(archive):
    contents = members(archive)
    config = contents["config.json"].replace(b'"relu"', b'"relu", "activation": "tanh"')
    zipped(archive, {**contents, "config.json": config})
    assert "has the key 'activation' twice" in problem_of(archive).cause


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_a_file_that_both_loaders_would_take(tmp_path, name):
    data = (KINDS / "keras2.h5").read_bytes() + (KINDS / "keras3.keras").read_bytes()
    (tmp_path / name).write_bytes(data)
    assert "both an HDF5 file and a .keras archive" in problem_of(tmp_path / name).cause


def test_weights_that_lie_by_chance_where_hdf5_looks(archive):
    contents = members(archive)
    start = archive.read_bytes().index(contents[WEIGHTS])
    contents["metadata.json"] += b" " * (8192 - start)
    assert zipped(archive, contents).read_bytes().index(contents[WEIGHTS]) == 8192
    assert id_of(archive) == IDS["keras3.keras"][1]


def virtual(file):
    layout = h5py.VirtualLayout((2,), "f4")
    layout[:] = h5py.VirtualSource("other.h5", "x", (2,))
    file.create_virtual_dataset("vars/0", layout)


@pytest.mark.parametrize(
    "add",
    [
        lambda file: file.__setitem__("vars/0", h5py.SoftLink(f"/{KERNEL}")),
        lambda file: file.__setitem__("vars/0", h5py.ExternalLink("other.h5", "x")),
        lambda file: file.__setitem__("vars/0", file[KERNEL]),
        lambda file: file.__setitem__("vars/loop", file["vars"]),
        lambda file: file.create_dataset("vars/0", (2,), "f4", external=[("other.bin", 0, 8)]),
        virtual,
    ],
)
def test_values_that_lie_elsewhere(tmp_path, add):
    path = copied("keras3.weights.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        add(file)
    assert "its values lie somewhere else" in problem_of(path).cause


def test_a_path_in_both_spellings(archive):
    with edited_weights(archive) as file:
        file["layers\\dense/vars/0"] = [1.0]
    assert "both with slashes and with backslashes" in problem_of(archive).cause


@pytest.mark.parametrize(
    ("options", "same"),
    [
        ({"chunks": (2, 1), "compression": "gzip", "fletcher32": True}, True),
        ({"chunks": (3, 2), "compression": "lzf"}, True),
        ({"dtype": ">f4"}, False),
    ],
)
def test_how_a_dataset_is_stored(archive, options, same):
    before = tfe.compute_fingerprint(archive)
    with edited_weights(archive) as file:
        file.create_dataset(KERNEL, data=file.pop(KERNEL)[...], **options)
    after = tfe.compute_fingerprint(archive)
    assert after.weights == before.weights and (after == before) == same


@pytest.mark.parametrize(
    ("attribute", "value", "same"),
    [
        ("keras_version", "2.4.0", True),
        ("backend", "jax", True),
        ("keras_version", "1", False),
        ("backend", "theano", False),
    ],
)
def test_attributes_count_where_a_loader_acts_on_them(tmp_path, attribute, value, same):
    path = copied("keras2_weights.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        file.attrs[attribute] = value
    assert (id_of(path) == IDS["keras2_weights.h5"][1]) == same


@pytest.mark.parametrize("path", ["rows", "layers/counts"])
def test_hdf5_of_another_tool_is_no_damage(tmp_path, path):
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file[path] = [1, 2]
    run = cli("verify", tmp_path / "data.h5")
    assert run.code == 2 and "Keras did not write it" in run.err


def deep(config):
    for _ in range(limits.CONFIG_DEPTH):
        config["x"] = [config.get("x")]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (deep, "the nesting of its config"),
        (lambda config: config.update(x="," * limits.CONFIG_VALUES), "the number of values"),
    ],
)
def test_limits_on_the_config(archive, change, words):
    with edited_config(archive) as config:
        change(config)
    problem = problem_of(archive)
    assert problem.kind == "limit" and words in problem.cause


def test_the_deepest_config_that_is_allowed(archive):
    with edited_config(archive) as config:
        for _ in range(limits.CONFIG_DEPTH // 2 - 1):
            config["x"] = {"class_name": "Wrap", "config": {"inner": config.get("x")}}
    assert tfe.diff(KINDS / "keras3.keras", archive).changed == ("program",)


@pytest.mark.parametrize(
    ("limit", "value"),
    [
        ("CONFIG_BYTES", 1000),
        ("MEMBERS", 2),
        ("ZIP_DIRECTORY_BYTES", 100),
        ("DATASETS", 10),
        ("DATASET_PATH_BYTES", 10),
    ],
)
def test_other_limits(monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    problem = problem_of(KINDS / "keras3.keras")
    assert problem.kind == "limit" and f"{value:,}" in problem.cause


def test_expansion_is_refused_before_it_happens(archive):
    with edited_weights(archive) as file:
        file.create_dataset("vars/0", (2**40,), "f4", chunks=(2**10,))
    assert "to which it expands" in problem_of(archive).cause
    data = bytearray(zipped(archive, members(archive), zipfile.ZIP_DEFLATED).read_bytes())
    data[data.rindex(b"PK\1\2") + 27] = 0x7F  # The highest byte of the weights' size.
    archive.write_bytes(data)
    assert "to which it expands" in problem_of(archive).cause


@pytest.mark.exhaustive
def test_configs_of_any_shape_raise_only_our_errors():
    rng = random.Random(0)
    for _ in range(300):
        config = json.loads(rng.choice(config_seeds()))
        spots, pending = [], [config]
        for holder in pending:
            keys = list(holder) if type(holder) is dict else range(len(holder))
            spots += [(holder, key) for key in keys]
            pending += [holder[key] for key in keys if type(holder[key]) in (dict, list)]
        for holder, key in rng.sample(spots, 4):
            other, at = rng.choice(spots)
            junk = [None, 1, "", "dense", [], {}, ["left", 0, 0], json.loads(json.dumps(other[at]))]
            holder[key] = rng.choice(junk)
        accepted = fuzz_config(json.dumps(config).encode())
        assert accepted == (type(config["class_name"]) is str)
