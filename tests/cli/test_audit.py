"""`audit`, and the events that say when a load ends."""

import gzip
import json

import pytest

from tests.support import OTHER_ID, RELEASE, cli, python

A, B = "fp1:" + "0e" * 32, OTHER_ID
TFLITE = RELEASE.parent / "1.2/kinds/tflite"


def line(day, event, process, pin=None, **more):
    keys = {"time": f"2026-12-{day}T09:00:00Z", "host": "web", "pid": 1, "event": event}
    return json.dumps({**keys, "path": "m", "pin": pin, "process": process, **more}) + "\n"


LINES = [
    line(10, "approved", "cli", A, by="boss", remark="fine"),
    line(11, "accepted", "first", A, load=1, signers=["alice"]),
    line(11, "accepted", "first", B, load=2),
    line(13, "unloaded", "first", B, load=2),
    line(15, "exited", "first"),
    line(17, "accepted", "second", B, load=1),
    line(18, "refused", "second", A),
    line(19, "revoked", "cli", A, by="bob", remark="drifts"),
]


def loads(*arguments):
    found = []
    for model in cli("audit", *arguments, "--json").json["models"]:
        found += [(model["pin"], load["process"], load["ended_by"]) for load in model["loads"]]
    return sorted(found)


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log").write_text("".join(LINES))
    return tmp_path / "log"


def test_the_report(log):
    assert cli("audit", log, "--on", "2026-12-19").out.splitlines() == [
        B,
        "  loaded    2026-12-17T09:00:00Z on web, pid 1 (second), no signature was checked",
        "            from m",
        "            may still have been loaded after 2026-12-18T09:00:00Z",
        A,
        "  approved  2026-12-10T09:00:00Z on web, in the name of 'boss' (not verified)",
        "            remark: 'fine'",
        "  revoked   2026-12-19T09:00:00Z on web, in the name of 'bob' (not verified)",
        "            remark: 'drifts'",
    ]
    assert "pid 1 (first), signed by alice" in cli("audit", log).out


@pytest.mark.parametrize(
    ("day", "expected"),
    [
        (10, []),
        (13, [(A, "first", "exited"), (B, "first", "unloaded")]),
        (14, [(A, "first", "exited")]),
        (16, []),
        (30, [(B, "second", None)]),
    ],
)
def test_one_day_from_logs_in_any_order(log, tmp_path, day, expected):
    (tmp_path / "old.gz").write_bytes(gzip.compress("".join(LINES[:3]).encode()))
    (tmp_path / "new").write_text("".join(LINES[3:]), encoding="utf-16", newline="\r\n")
    for logs in ([log], [log, log], [tmp_path / "new", tmp_path / "old.gz"]):
        assert loads(*logs, "--on", f"2026-12-{day}") == expected


def test_bad_lines_are_skipped_with_a_note(log):
    whole = loads(log)
    bad = [LINES[1][:40], "[]", '{"time": 1}', "[" * 99999, line(11, "loaded", [1])[:-1], "\xff"]
    later = line(11, "an event of a later release", "x")
    log.write_bytes(("\n".join(bad) + "\n\n\0\0" + "".join(LINES) + later).encode("latin-1"))
    run = cli("audit", log)
    assert run.code == 0 and loads(log) == whole
    assert f"Skipped 6 torn or malformed lines of {log}: line 1, 2, 3, 4, 5, ..." in run.out


def test_users_text_is_printed_safely(log):
    text = "\x1b[2J\n  loaded \ud800 https://u:secret@host/m"
    log.write_text(line(11, "accepted", text, text, host=text, remark=text, signers=[text]))
    for run in (cli("audit", log), cli("audit", log, "--json")):
        assert "\x1b" not in run.out and "secret" not in run.out and "\n  loaded \\" not in run.out


def test_wrong_arguments(log, tmp_path):
    assert "Give a date" in cli("audit", log, "--on", "Tuesday").err
    assert "holds no event" in cli("audit", TFLITE / "int8.tflite").err
    assert [cli("audit", log, path).code for path in (tmp_path, tmp_path / "absent")] == [2, 2]
    log.write_text(json.dumps({"log": LINES[1], "stream": "stderr"}))
    wrapped = cli("audit", log)
    assert wrapped.code == 2 and "no line is a whole JSON object with the time" in wrapped.err
    log.write_text("")
    assert cli("audit", log) == (0, "The logs show no load.\n", "")


def test_a_log_of_release_1_2():
    run = cli("audit", RELEASE.parent / "1.2/events.jsonl", "--json")
    first, *others = run.json["models"]
    assert first["pin"] == "fp1:0e090bc8708e760690516e8a7dffd453fd9243ed58e4da981db7aee536605d55"
    assert [(load["from"], load["until"], load["signers"]) for load in first["loads"]] == [
        ("2026-12-26T12:33:47Z", None, [])
    ]
    assert first["changes"][0]["remark"].endswith('by release-bot: Passed "review", naïvely')
    assert len(others) == 5 and not run.json["notes"]


SERVER = """
import multiprocessing, os, sys
import tf_fingerprint_ext as tfe
from ai_edge_litert.interpreter import Interpreter
tfe.install()
Interpreter(sys.argv[1])
kept = Interpreter(sys.argv[2])
for end in (sys.exit, lambda: os.kill(os.getpid(), 9)):
    if os.fork() == 0:
        end()
    os.wait()
worker = multiprocessing.get_context("fork").Process(target=int)
worker.start()
worker.join()
print("tf_fingerprint_ext.integration.unloading" in sys.modules)
"""


def test_processes_that_fork_exit_and_are_killed(tmp_path):
    pytest.importorskip("ai_edge_litert")
    models = TFLITE / "int8.tflite", TFLITE / "dense.tflite"
    assert python(SERVER, *models) == "False\n"
    assert python(SERVER, *models, TF_FINGERPRINT_LOG=str(tmp_path / "absent/log")) == "True\n"
    python(SERVER, *models, TF_FINGERPRINT_LOG=str(tmp_path / "log"))
    dropped, kept = cli("audit", tmp_path / "log", "--json").json["models"]
    assert [load["ended_by"] for load in dropped["loads"]] == ["unloaded"]
    assert [(load["event"], load["ended_by"]) for load in kept["loads"]] == [
        ("loaded", "exited"),
        ("inherited", "exited"),
        ("inherited", None),
        ("inherited", "exited"),
    ]
    assert len({load["process"] for load in kept["loads"]}) == 4


def test_a_log_of_release_2_0():
    run = cli("audit", RELEASE.parent / "2.0/events.jsonl", "--json")
    dense, int8, *_, tiny = run.json["models"]
    assert int8["pin"] == "fp1:046be56b491d337cc9031fa0e1eb78a69658ed4e3ab4d88ce29546c5fbd28ed9"
    both = dense["loads"] + int8["loads"]
    assert [(load["event"], load["ended_by"], load["signers"]) for load in both] == [
        ("accepted", "unloaded", ["alice@example.com", "bob@example.com"]),
        ("accepted", "exited", ["alice@example.com", "ci"]),
        ("inherited", None, ["alice@example.com", "ci"]),
    ]
    assert [(change["event"], change["by"]) for change in tiny["changes"]] == [
        ("approved", "alice"),
        ("revoked", "bob"),
    ]
    assert tiny["changes"][1]["remark"] == "revoked 2027-01-01 by bob: drifts"
