"""`approve` and `revoke`, and the log of events."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest

import tf_fingerprint_ext as tfe
from tests.inventory.trees import place
from tests.kind_files import KINDS
from tests.support import OTHER_ID, RELEASE, SHARD, cli, environment, flip

HEADER = "tf-fingerprint-approved 1\n"
AFFINE = RELEASE / "models/affine"
ID = "fp1:0e090bc8708e760690516e8a7dffd453fd9243ed58e4da981db7aee536605d55"


@pytest.fixture
def listed(tmp_path):
    return tmp_path / "approved.txt"


def admits(listed, model):
    return cli("verify", model, "--approved", listed).code == 0


def test_approve_then_revoke(listed, model):
    run = cli("approve", AFFINE, "--list", listed, "--by", "ci", "--reason", "passed review")
    assert run == (0, f"APPROVED {AFFINE}  {ID}\n", "")
    remark = rf"{re.escape(str(AFFINE))}, approved \d{{4}}-\d\d-\d\d by ci: passed review"
    assert re.fullmatch(f"{HEADER}{ID}  # {remark}\n", listed.read_text())
    assert admits(listed, AFFINE) and not admits(listed, model)
    before = listed.read_bytes()
    assert cli("approve", AFFINE, "--list", listed, "--by", "ci").out.startswith("PRESENT")
    assert cli("revoke", model, "--list", listed).code == 1
    assert listed.read_bytes() == before
    assert cli("revoke", AFFINE, "--list", listed) == (0, f"REVOKED  {ID}\n", "")
    assert listed.read_text() == HEADER and cli("verify", AFFINE, "--approved", listed).code == 1


def test_a_second_approver_adds_a_second_line(listed):
    names = ["al", "alice", "al", "a.", "alice"]
    runs = [cli("approve", AFFINE, "--list", listed, "--by", by, "--reason", "ok") for by in names]
    assert [run.out[0] for run in runs] == list("AAPAP")
    assert re.findall(r"by (.*): ok", listed.read_text()) == ["al", "alice", "a."]
    assert cli("revoke", AFFINE, "--list", listed).code == 0 and listed.read_text() == HEADER


def test_entries_match_exactly(listed, other):
    cli("approve", other, "--list", listed)
    (other / "model.tflite").write_bytes(b"another model")
    tfe.write_fingerprint(other, force=True)
    assert not admits(listed, other)
    listed.write_text(listed.read_text().removeprefix(HEADER))
    assert not admits(listed, other)


def test_a_damaged_model_is_refused_and_an_unrecorded_one_is_not(listed, model):
    flip(model / SHARD)
    run = cli("approve", model, KINDS / "keras3.keras", "--list", listed, "--json")
    assert run.code == 1 and [m["ok"] for m in run.json["models"]] == [False, True]
    assert len(listed.read_text().splitlines()) == 2


@pytest.mark.parametrize("end", ["\n", "\r", "\r\n", "\u2028", "\x85", "\x0b", "\udcff,", ";"])
def test_a_reason_stays_a_remark(listed, end):
    text = f"fine{end}{OTHER_ID}"
    assert cli("approve", AFFINE, "--list", listed, "--reason", text, "--by", text).code == 0
    assert len(listed.read_text(encoding="utf-8").splitlines()) == 2
    assert cli("revoke", OTHER_ID, "--list", listed).code == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_other_lines_stay_as_they_were_saved(listed, encoding, end):
    text = f"# Zoë's list{end}{end} '{OTHER_ID.upper()}' # café"
    listed.write_bytes(text.encode(encoding))
    run = cli("approve", AFFINE, "--list", listed, "--by", "ci")
    assert run.code == 0
    added = listed.read_bytes().decode(encoding).removeprefix(text + end)
    assert added.startswith(ID) and added.endswith(f"by ci{end}") and admits(listed, AFFINE)
    assert cli("revoke", ID, "--list", listed).code == 0
    assert listed.read_bytes() == (text + end).encode(encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["", "\n", "# Models that may run.\n"])
def test_a_placeholder_becomes_a_list_that_covers_every_kind(listed, encoding, text):
    listed.write_bytes(text.encode(encoding))
    assert cli("approve", AFFINE, "--list", listed).out == f"APPROVED {AFFINE}  {ID}\n"
    assert listed.read_text(encoding).startswith(text + HEADER + ID) and admits(listed, AFFINE)


def test_revoking_from_a_plain_list_leaves_nothing_that_admits_the_model(listed):
    model = KINDS / "keras2.h5"
    found = tfe.compute_fingerprint(model)
    listed.write_text(f"{found.id}, {OTHER_ID}  # both\n{found.pin}\n{found.pin}  # again\n")
    assert cli("revoke", model, "--list", listed).code == 0
    assert listed.read_text() == f"{found.id}, {OTHER_ID}  # both\n" and not admits(listed, model)
    assert cli("revoke", found.id, "--list", listed).code == 0
    assert listed.read_text() == f"{OTHER_ID}  # both\n"


def test_a_bare_id_revokes_no_other_pin_from_an_exact_list(listed):
    listed.write_text(f"{HEADER}{ID}\n{ID}+{'1' * 64}\n")
    assert "still has the same ID" in cli("revoke", ID, "--list", listed).out
    assert listed.read_text() == f"{HEADER}{ID}+{'1' * 64}\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"tf-fingerprint-lock 2\n{ID}  a\n", "is a lock file"),
        ("tf-fingerprint-approved 3\n", "needs a newer"),
        (f"{HEADER}<<<<<<< HEAD\n{ID}\n=======\n", "line 2 marks a merge conflict"),
        ("Dear all,\n", "not a fingerprint"),
    ],
)
def test_another_file_is_left_alone(listed, text, words):
    listed.write_text(text)
    for command in ("approve", "revoke"):
        run = cli(command, AFFINE, "--list", listed)
        assert run.code == 2 and words in run.err and listed.read_text() == text


def test_a_link_to_the_list_stays_a_link(listed, tmp_path):
    (tmp_path / "link").symlink_to(listed)
    assert cli("approve", AFFINE, "--list", tmp_path / "link").code == 0
    assert (tmp_path / "link").is_symlink() and admits(listed, AFFINE)


RIVALS = """
import os, sys
from tf_fingerprint_ext.cli.main import main
import tf_fingerprint_ext.cli.commands.approve
for model in sys.argv[2:]:
    if os.fork() == 0:
        os._exit(main(["approve", model, "--list", sys.argv[1], "--reason", "x" * 9000]))
sys.exit(max(os.wait()[1] for _ in sys.argv[2:]) != 0)
"""


def test_twenty_rivals_lose_no_entry_and_no_line_of_the_log(listed, tmp_path):
    models = [place(tmp_path, str(number)) for number in range(20)]
    for model in models:
        (model / "model.tflite").write_text(model.name)
        tfe.write_fingerprint(model, force=True)
    settings = environment(TF_FINGERPRINT_LOG=str(tmp_path / "log"))
    subprocess.run([sys.executable, "-c", RIVALS, listed, *models], env=settings, check=True)
    assert len(listed.read_text().splitlines()) == 21 and all(admits(listed, m) for m in models)
    events = list(map(json.loads, (tmp_path / "log").read_text().splitlines()))
    assert sorted(event["path"] for event in events) == sorted(map(str, models))


def test_a_kill_leaves_the_old_list_and_no_lock(listed):
    listed.write_text(f"{HEADER}{OTHER_ID}\n")
    code = """
import os, sys
from tf_fingerprint_ext.cli.main import main
os.fsync = lambda _: os.kill(os.getpid(), 9)
main(["approve", sys.argv[1], "--list", sys.argv[2]])
"""
    killed = subprocess.run([sys.executable, "-c", code, AFFINE, listed], env=environment())
    assert killed.returncode == -signal.SIGKILL and listed.read_text() == f"{HEADER}{OTHER_ID}\n"
    assert cli("approve", AFFINE, "--list", listed).code == 0
    assert os.listdir(listed.parent) == [listed.name]


def test_the_log_of_commands(listed, model, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_FINGERPRINT_LOG", str(tmp_path / "log"))
    monkeypatch.chdir(tmp_path)
    shutil.copytree(AFFINE, "v1")
    cli("approve", "v1", "--list", listed, "--by", "ci")
    for source in ("v1", "v1", model):
        cli("promote", source, "served", "--next", "--approved", listed)
    cli("revoke", ID, "--list", listed, "--by", "bob", "--reason", "drifts")
    events = list(map(json.loads, (tmp_path / "log").read_text().splitlines()))
    assert [e["event"] for e in events] == ["approved", "promoted", "refused", "revoked"]
    assert " ".join(events[1]) == "time host pid event path resolved pin remark process signers"
    assert [events[0]["by"], events[3]["by"]] == ["ci", "bob"]
    assert re.fullmatch(r"revoked \S+ by bob: drifts", events[3]["remark"])
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", events[1]["time"])
    assert (events[1]["path"], events[1]["resolved"]) == ("served/1", str(tmp_path / "served/1"))
    assert events[1]["pin"] == ID and events[1]["remark"].endswith("by ci")
    assert (events[2]["pin"], events[2]["remark"]) == (tfe.read_fingerprint(model).pin, None)


def test_a_log_that_cannot_be_written_changes_no_verdict(listed, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("TF_FINGERPRINT_LOG", str(tmp_path / "absent/log"))
    assert cli("approve", AFFINE, "--list", listed).code == 0
    assert "absent/log: No such file or directory" in caplog.text
