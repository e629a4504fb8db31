"""Writing lock files, and holding a tree against one."""

import codecs
import json
import os
import re
import shutil
import unicodedata

import pytest

import tf_fingerprint_ext as tfe
from tests.inventory.trees import place, touch
from tests.support import OTHER_ID, RELEASE, SHARD, cli, flip, python

NAMES = [
    "plain/1",
    "with spaces/2",
    "模型/модель",
    " edge ",
    "line\nbreak",
    '"quoted"',
    "caf\u00e9",
    "\udcff",
    "#1",
    "back\\slash",
]


@pytest.fixture
def tree(tmp_path):
    for name in NAMES:
        place(tmp_path / "tree", name)
    assert cli("scan", tmp_path / "tree", "--lock", tmp_path / "lock").code == 0
    return tmp_path / "tree", tmp_path / "lock"


def test_check_finds_added_removed_and_changed_models(tree):
    root, lock = tree
    assert cli("scan", root, "--check", lock).code == 0
    flip(root / NAMES[0] / SHARD)
    shutil.rmtree(root / NAMES[1])
    (root / NAMES[2] / SHARD).unlink()
    place(root, "new")
    run = cli("scan", root, "--check", lock, "--json")
    drift = {d["path"]: d["kind"] for d in run.json["drift"]}
    assert (run.code, drift) == (
        1,
        {NAMES[0]: "changed", NAMES[1]: "removed", NAMES[2]: "changed", "new": "added"},
    )


def test_a_lock_file_holds_in_an_ascii_locale(tree):
    code = "import sys; from tf_fingerprint_ext.cli.main import main; sys.exit(main())"
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed = json.loads(python(code, "scan", tree[0], "--check", tree[1], "--json", **ascii_only))
    assert printed["drift"] == []
    assert {model["path"] for model in printed["models"]} == set(NAMES)


def test_a_damaged_tree_is_not_locked(tree):
    root, lock = tree
    before = lock.read_bytes()
    (root / NAMES[0] / SHARD).unlink()
    assert cli("scan", root, "--lock", lock).code == 1
    assert lock.read_bytes() == before


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: codecs.BOM_UTF8 + data,
        lambda data: data.decode().encode("utf-16"),
        lambda data: b"\n# Reviewed.\n" + data.replace(b"\n", b" \n\n"),
        lambda data: data.rstrip(),
        lambda data: re.sub(rb"fp1:\w+", lambda found: b'"%b"' % found[0].upper(), data),
        lambda data: data.replace(b"plain/1", b"./plain/1/"),
        lambda data: data.replace(b"plain/1", b".\\plain\\1"),
        lambda data: data.replace(b"plain/1", b"plain//1"),
        lambda data: data.replace(b"  ", b"\t"),
        lambda data: unicodedata.normalize("NFD", data.decode()).encode(),
    ],
)
def test_a_lock_file_as_editors_save_it(tree, resave):
    root, lock = tree
    lock.write_bytes(resave(lock.read_bytes()))
    assert cli("scan", root, "--check", lock).code == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "does not begin"),
        ("tf-fingerprint-lock 4\n", "newer"),
        (f"tf-fingerprint-lock 1\nfp2:{'0' * 64}  a\n", "upgrade"),
        ("tf-fingerprint-lock 1\n<<<<<<< HEAD\n", "line 2"),
        (f"tf-fingerprint-lock 1\n{OTHER_ID}\n", "line 2"),
        (f"tf-fingerprint-lock 1\n{OTHER_ID} a\nfp1:{'0' * 64} a\n", "second ID"),
    ],
)
def test_a_bad_lock_file(tmp_path, text, words):
    (tmp_path / "lock").write_text(text)
    run = cli("scan", tmp_path, "--check", tmp_path / "lock")
    assert run.code == 2 and words in run.err and str(tmp_path / "lock") in run.err


def test_two_spellings_of_a_path_must_both_hold(tree):
    root, lock = tree
    lock.write_bytes(lock.read_bytes() + f"{OTHER_ID}  ./plain/1\n".encode())
    assert cli("scan", root, "--check", lock).code == 1


def test_a_lock_file_from_a_pipe(tree):
    reader, writer = os.pipe()
    os.write(writer, tree[1].read_bytes())
    os.close(writer)
    assert cli("scan", tree[0], "--check", f"/dev/fd/{reader}").code == 0
    os.close(reader)


def test_an_emptied_tree_has_drifted(tree, tmp_path):
    (tmp_path / "empty").mkdir()
    run = cli("scan", tmp_path / "empty", "--check", tree[1], "--json")
    assert (run.code, {d["kind"] for d in run.json["drift"]}) == (1, {"removed"})


@pytest.mark.parametrize(
    "target",
    [
        "model/saved_model.pb",
        "model/assets/new.lock",
        "model/assets/empty",
        "model/keras_metadata.pb",
        "model",
        "notes.txt",
        "link",
        "fifo",
    ],
)
def test_lock_overwrites_no_other_file(model, tmp_path, target):
    touch(tmp_path, "notes.txt", text=f"{OTHER_ID}\ntf-fingerprint-lock 1\n")
    (model / "assets/empty").touch()
    (tmp_path / "link").symlink_to("model/saved_model.pb")
    os.mkfifo(tmp_path / "fifo")

    def files():
        return {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}

    before = files()
    run = cli("scan", tmp_path, "--lock", tmp_path / target)
    assert run.code == 2 and "Choose another name" in run.err
    assert files() == before


@pytest.mark.parametrize(
    "old",
    [
        None,
        b"",
        b"<<<<<<< HEAD\ntf-fingerprint-lock 1\n",
        "tf-fingerprint-lock 2\r\n".encode("utf-16"),
    ],
)
def test_lock_writes_through_a_link(model, tmp_path, old):
    if old is not None:
        (tmp_path / "real").write_bytes(old)
    (tmp_path / "link").symlink_to("real")
    assert cli("scan", model, "--lock", tmp_path / "link").code == 0
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text().startswith("tf-fingerprint-lock 3\nfp1:07b40db4")


@pytest.mark.parametrize("verify", [[], ["--verify"]])
@pytest.mark.parametrize("version", [[], ["--all"]])
def test_check_lets_only_an_empty_placeholder_pass(model, tmp_path, version, verify):
    assert cli("scan", model, *version, "--lock", tmp_path / "lock").code == 0
    (model / "assets/.gitkeep").touch()
    assert cli("scan", model, *verify, "--check", tmp_path / "lock").code == 0
    assert cli("scan", model, *version, "--lock", tmp_path / "later").code == 0
    assert cli("scan", model, *verify, "--check", tmp_path / "later").code == 0
    (model / "assets/.gitkeep").write_text("x")
    assert cli("scan", model, *verify, "--check", tmp_path / "lock").code == 1


@pytest.mark.parametrize("version", "123")
@pytest.mark.parametrize("recorded", [False, True])
@pytest.mark.parametrize("file", ["model.tflite", "variables/table.bin", "assets.extra/warm"])
def test_every_lock_holds_what_the_id_leaves_out(model, tmp_path, file, recorded, version):
    lock = tmp_path / "lock"
    lock.write_text(f"tf-fingerprint-lock {version}\n{tfe.read_fingerprint(model)}  .\n")
    assert cli("scan", model, "--check", lock).code == 0
    touch(model, file)
    if recorded:
        tfe.write_fingerprint(model, force=True)
    for verify in ([], ["--verify"]):
        run = cli("scan", model, *verify, "--check", lock, "--json")
        (drift,) = run.json["drift"]
        assert (run.code, drift["kind"]) == (1, "changed")
        assert drift["found"].startswith(drift["locked"] + "+")


def test_a_lock_loses_no_model_when_all_is_forgotten(tmp_path):
    root, lock = tmp_path / "root", tmp_path / "lock"
    place(root, "1")
    shutil.copy(RELEASE.parent / "1.1/kinds/keras3.keras", root)
    shutil.copy(RELEASE.parent / "1.2/kinds/tflite/int8.tflite", root / "model.bin")
    assert cli("scan", root, "--all", "--lock", lock).code == 0
    whole = lock.read_text()
    assert [line.split()[1] for line in whole.splitlines()] == [
        "3",
        "1",
        "keras3.keras",
        "model.bin",
    ]
    assert cli("scan", root, "--lock", lock).code == 0 and lock.read_text() == whole
    shutil.copy(root / "model.bin", root / "added.tflite")
    assert cli("scan", root, "--check", lock).code == 1
    assert cli("scan", root, "--check", lock, "--exclude", "added.*").code == 0


def test_a_model_with_a_bad_crc_is_not_locked(model, tmp_path):
    (model / "fingerprint.pb").unlink()
    flip(model / SHARD)
    run = cli("scan", model, "--lock", tmp_path / "lock")
    assert run.code == 1 and SHARD in run.out and not (tmp_path / "lock").exists()
