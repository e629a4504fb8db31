"""`scan` over trees of SavedModels."""

import os
import shutil
import signal
import subprocess
import sys
import threading

import pytest

import tf_fingerprint_ext as tfe
from tests.comparison.stores import write
from tests.inventory.trees import place, touch, verdicts
from tests.kind_files import copied
from tests.support import SHARD, cli, environment, flip, strip_record

AFFINE = "fp1:0e090bc8708e760690516e8a7dffd453fd9243ed58e4da981db7aee536605d55"
LOOKUP = "fp1:07b40db4ad984720e9ebf950306a66e9f68cda8321bca39bab2a7c02b6f55e45"


@pytest.mark.exhaustive
def test_many_models(tmp_path):
    """Every tenth is damaged. The others are 27 models, four copies of each, with one program."""
    damaged, groups = set(), {}
    for i in range(120):
        path = f"team{i % 7}/model{i}/1"
        model = place(tmp_path, path)
        if i % 10 == 0:
            damaged.add(path)
            os.truncate(model / [SHARD, "saved_model.pb"][i % 20 == 0], 7)
        else:
            flip(model / SHARD, 0, i % 30)
            tfe.write_fingerprint(model, force=True)
            groups.setdefault(i % 30, set()).add(path)
    run = cli("scan", tmp_path, "--verify", "--duplicates", "--json")
    found = run.json
    assert (run.code, len(found["models"])) == (1, 120)
    assert {m["path"] for m in found["models"] if not m["ok"]} == damaged
    assert {frozenset(g["paths"]) for g in found["duplicates"]} == set(
        map(frozenset, groups.values())
    )
    assert found["wasted_bytes"] == 27 * 3 * found["models"][-1]["size"]
    assert [len(group["paths"]) for group in found["shared_programs"]] == [108]


def test_only_a_scan_of_records_takes_the_records_word_and_says_so(tmp_path):
    place(tmp_path, "a")
    flip(place(tmp_path, "b") / SHARD)
    strip_record(place(tmp_path, "c"))
    assert cli("scan", tmp_path).code == 1
    run = cli("scan", tmp_path, "--recorded")
    assert run.code == 0 and "was not checked" in run.out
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


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_loops_and_bad_models_do_not_stop_the_scan(tmp_path, scheme):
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
    assert [(r.path, r.ok) for r in tfe.scan(f"{scheme}{root}")] == [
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


def test_results_stream(tmp_path, monkeypatch):
    monkeypatch.setenv("TF_FINGERPRINT_THREADS", "2")
    for name in range(20):
        place(tmp_path, f"{name:03}")
    results = tfe.scan(tmp_path)
    assert next(results).path == "000"
    shutil.rmtree(tmp_path / "019")
    assert len(list(results)) == 18


def test_the_root_may_be_a_model_but_must_exist(model):
    assert [result.path for result in tfe.scan(model)] == ["."]
    with pytest.raises(tfe.FingerprintError, match="does not exist"):
        tfe.scan(model / "absent")


@pytest.mark.parametrize("gate", ["--verify", "--lock", "--check", "--approved"])
def test_a_gate_that_finds_no_model_does_not_pass(tmp_path, gate):
    touch(tmp_path, "root/notes.txt")
    text = "tf-fingerprint-lock 1\n" + ("" if gate == "--check" else f"{AFFINE}  a\n")
    touch(tmp_path, "lock", text=text)
    file = [] if gate == "--verify" else [tmp_path / "lock"]
    run = cli("scan", tmp_path / "root", gate, *file, "--json")
    assert (run.code, run.json["ok"]) == (2, False) and "holds no model" in run.err
    assert (tmp_path / "lock").read_text() == text
    assert cli("scan", tmp_path / "root").code == 0


def test_every_model_present_must_be_approved(tmp_path):
    root, approved = tmp_path / "root", tmp_path / "approved"
    approved.write_text(f"{AFFINE}\n{LOOKUP}\n")
    place(root, "m/1")
    (place(root, "m/2", "lookup") / "assets/.gitkeep").touch()
    (place(root, "m/3") / "fingerprint.pb").unlink()
    assert cli("scan", root, "--approved", approved).code == 0
    assert cli("scan", root, "--approved", approved, "--verify").code == 0
    shutil.rmtree(root / "m/2")
    assert cli("scan", root, "--approved", approved).code == 0

    place(root, "m/4", "tiny")
    flip(root / "m/1" / SHARD)  # Its record still names an approved ID.
    run = cli("scan", root, "--approved", approved, "--json")
    assert (run.code, verdicts(run)) == (1, {"m/1": False, "m/3": True, "m/4": False})
    assert str(approved) in run.json["models"][2]["problems"][0]["cause"]
    results = tfe.scan(root, use_records=True, approved=[AFFINE])
    assert [result.ok for result in results] == [False, True, False]


def test_models_share_the_threads(tmp_path, monkeypatch):
    monkeypatch.setenv("TF_FINGERPRINT_THREADS", "3")
    for name in "abcd":
        with open(place(tmp_path, name, "lookup") / "assets/large", "wb") as file:
            file.truncate(40 * 2**20)
        (tmp_path / name / "fingerprint.pb").unlink()
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda self: started.append(start(self)))
    assert [result.ok for result in tfe.scan(tmp_path)] == [True] * 4
    assert 0 < len(started) <= 3


def test_ctrl_c_does_not_wait_for_a_model(tmp_path):
    place(tmp_path, "a")
    with open(place(tmp_path, "b", "lookup") / "assets/large", "wb") as file:
        file.truncate(2**38)  # Sparse, and minutes of hashing.
    command = [sys.executable, "-m", "tf_fingerprint_ext", "scan", tmp_path, "--duplicates"]
    with subprocess.Popen(
        command,
        env=environment(),
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert next(line for line in process.stdout if line.endswith(b"  a\n"))
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == 130
        finally:
            process.kill()


def test_an_approved_list_covers_every_kind(tmp_path):
    root, lock = write(tmp_path / "root/m").parent, tmp_path / "models.lock"
    assert cli("scan", root, "--lock", lock).code == 0
    keras_file = copied("keras3.keras", root)
    assert cli("scan", root, "--approved", lock).code == 1
    both = ",".join(tfe.compute_fingerprint(path).id for path in (root / "m", keras_file))
    assert cli("scan", root, "--approved", both, "--check", lock).code == 1
    assert cli("scan", root, "--approved", both, "--lock", lock).code == 0
    assert cli("scan", root, "--check", lock).code == 0
