"""`scan` over trees of models, and lock files."""

import codecs
import os
import shutil
import unicodedata

import pytest

import tf_fingerprint_ext as tfe
from tests.support import OTHER_ID, RELEASE, SHARD, cli, flip, python, strip_record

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
]


def place(root, path, name="affine"):
    return shutil.copytree(RELEASE / "models" / name, root / path)


@pytest.fixture
def tree(tmp_path):
    for name in NAMES:
        place(tmp_path / "tree", name)
    assert cli("scan", tmp_path / "tree", "--lock", tmp_path / "lock").code == 0
    return tmp_path / "tree", tmp_path / "lock"


def test_a_thousand_models(tmp_path):
    """Every 50th is damaged. The others are 245 models, four copies of each, with one program."""
    damaged, groups = set(), {}
    for i in range(1000):
        path = f"team{i % 7}/model{i}/1"
        model = place(tmp_path, path)
        if i % 50 == 0:
            damaged.add(path)
            os.truncate(model / [SHARD, "saved_model.pb"][i % 100 == 0], 7)
        else:
            flip(model / SHARD, 0, i % 250)
            tfe.write_fingerprint(model, force=True)
            groups.setdefault(i % 250, set()).add(path)
    run = cli("scan", tmp_path, "--verify", "--duplicates", "--json")
    found = run.json
    assert (run.code, len(found["models"])) == (1, 1000)
    assert {m["path"] for m in found["models"] if not m["ok"]} == damaged
    assert {frozenset(g["paths"]) for g in found["duplicates"]} == set(
        map(frozenset, groups.values())
    )
    assert found["wasted_bytes"] == 245 * 3 * found["models"][-1]["size"]
    assert [len(group["paths"]) for group in found["shared_programs"]] == [980]


def test_only_a_plain_scan_takes_the_records_word_and_says_so(tmp_path):
    place(tmp_path, "a")
    flip(place(tmp_path, "b") / SHARD)
    strip_record(place(tmp_path, "c"))
    run = cli("scan", tmp_path)
    assert run.code == 0 and "are not checked" in run.out
    assert [line.split()[0] for line in run.out.splitlines()[1:4]] == [
        "recorded",
        "recorded",
        "computed",
    ]
    assert [
        g["paths"] for g in cli("scan", tmp_path, "--duplicates", "--json").json["duplicates"]
    ] == [["a", "c"]]
    assert [(r.ok, r.partial) for r in tfe.scan(tmp_path, verify=True)] == [
        (True, False),
        (False, False),
        (True, True),
    ]


def test_loops_and_bad_models_do_not_stop_the_scan(tmp_path):
    root = tmp_path / "root"
    place(tmp_path, "outside")
    (place(root, "a/broken") / "saved_model.pb").unlink()
    place(root, "b/1/model.savedmodel")
    (root / "c/chunked").mkdir(parents=True)
    (root / "c/chunked/saved_model.cpb").write_bytes(b"x")
    (root / "site/assets").mkdir(parents=True)
    os.mkfifo(root / "pipe")
    for link, target in {"a/loop": "..", "a/self": "self", "up": "..", "dead": "nowhere"}.items():
        (root / link).symlink_to(target)
    assert [(r.path, r.ok) for r in tfe.scan(root)] == [
        ("a/broken", False),
        ("b/1/model.savedmodel", True),
        ("c/chunked", False),
    ]


def test_a_failed_model_is_no_duplicate(tmp_path):
    place(tmp_path, "a")
    flip(place(tmp_path, "b") / "fingerprint.pb", -1)
    assert cli("scan", tmp_path, "--verify", "--duplicates", "--json").json["duplicates"] == []


def test_links_are_listed_but_waste_nothing(tmp_path):
    place(tmp_path, "3")
    (tmp_path / "latest").symlink_to("3")
    (group,) = cli("scan", tmp_path, "--duplicates", "--json").json["duplicates"]
    assert (group["paths"], group["wasted_bytes"]) == (["3", "latest"], 0)


def test_results_stream(tmp_path):
    for name in range(200):
        place(tmp_path, f"{name:03}")
    results = tfe.scan(tmp_path)
    assert next(results).path == "000"
    shutil.rmtree(tmp_path / "199")
    assert len(list(results)) == 198


def test_the_root_may_be_a_model_but_must_exist(model):
    assert [result.path for result in tfe.scan(model)] == ["."]
    with pytest.raises(tfe.FingerprintError, match="does not exist"):
        tfe.scan(model / "absent")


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
    assert "The tree matches" in python(code, "scan", tree[0], "--check", tree[1], **ascii_only)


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
        ("tf-fingerprint-lock 3\n", "newer"),
        ("tf-fingerprint-lock 1\n<<<<<<< HEAD\n", "line 2"),
        (f"tf-fingerprint-lock 1\n{OTHER_ID}\n", "line 2"),
        (f"tf-fingerprint-lock 1\n{OTHER_ID} a\nfp1:{'0' * 64} a\n", "second ID"),
    ],
)
def test_a_bad_lock_file(tmp_path, text, words):
    (tmp_path / "lock").write_text(text)
    run = cli("scan", tmp_path, "--check", tmp_path / "lock")
    assert run.code == 2 and words in run.err and str(tmp_path / "lock") in run.err
