"""The command line: output, exit codes, near misses, and life without TensorFlow."""

import contextlib
import json
import os
import pkgutil
import pty
import re
import shlex
import subprocess
import sys

import pytest

import tf_fingerprint_ext as tfe
from tests.support import OTHER_ID, SHARD, cli, environment, flip, python, strip_record
from tf_fingerprint_ext.cli import commands
from tf_fingerprint_ext.cli.main import _parser, main

PARTS = ["program", "signatures", "objects", "weights", "assets"]


def test_show(model):
    recorded = tfe.read_fingerprint(model)
    assert [line.split() for line in cli("show", model).out.splitlines()[:6]] == [
        ["fingerprint", recorded],
        *([p, getattr(recorded, p)] for p in PARTS),
    ]
    flip(model / SHARD)
    assert cli("show", model, "--json").json["id"] != recorded.id
    assert cli("show", model, "--recorded", "--json").json["id"] == recorded.id
    assert cli("show", strip_record(model), "--recorded", "--json").json["id"] is None
    (model / "fingerprint.pb").unlink()
    assert cli("show", model, "--recorded").code == 1


def test_several_folders_get_the_worst_exit_code(model, other, tmp_path):
    assert cli("verify", model, other).code == 0
    flip(other / SHARD)
    assert cli("verify", other, model).code == 1
    run = cli("verify", tmp_path / "absent", other, model, "--json")
    assert (run.code, [m["ok"] for m in run.json["models"]]) == (2, [False, False, True])


@pytest.mark.parametrize(("pin", "code"), [(OTHER_ID, 1), ("", 2), ("fp1:", 2)])
def test_expect(model, pin, code):
    run = cli("verify", model, "--expect", pin, "--json")
    assert (run.code, run.json["ok"]) == (code, False)


def test_the_graph_file_means_its_folder(model, monkeypatch):
    monkeypatch.chdir(model)
    assert cli("verify", "saved_model.pb").code == 0


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("saved_model.cpb", "chunked"),
        ("m.tar.zst", "Unpack"),
        ("ckpt-1.index", "no shard lies beside it"),
        ("notes.txt", "saved_model.pb"),
    ],
)
def test_near_misses_get_directions(tmp_path, name, words):
    (tmp_path / name).write_bytes(b"x")
    for path in (tmp_path / name, tmp_path):
        run = cli("verify", path)
        assert run.code == 2 and words in run.err and str(path) in run.err


def test_a_checkpoint_prefix_and_a_serving_base_folder(model, other, tmp_path):
    assert cli("show", "--json", model / "variables/variables").json["kind"] == "checkpoint"
    model.rename(tmp_path / "10"), other.rename(tmp_path / "9")
    assert "versions 9, 10" in cli("show", tmp_path).err


def on_terminal(
    *arguments, code="from tf_fingerprint_ext.cli.main import main; main()", **settings
):
    ours, theirs = pty.openpty()
    env = environment(**{"TERM": "xterm", "NO_COLOR": "", **settings})
    with subprocess.Popen(
        [sys.executable, "-c", code, *arguments], stdout=theirs, stderr=theirs, env=env
    ):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError), open(ours, "rb", 0) as terminal:
            while block := terminal.read(4096):
                shown += block
    return shown.decode()


def test_colour_only_on_a_terminal(model):
    assert "\x1b[32mOK" in on_terminal("verify", model)
    assert "\x1b" not in on_terminal("verify", model, NO_COLOR="1") + cli("verify", model).out


def test_a_progress_bar_on_long_work(model):
    code = (
        "from tf_fingerprint_ext.cli import main, output; output._PATIENCE_SECONDS = 0; main.main()"
    )
    assert "━" in on_terminal("verify", model, code=code, PYTHONIOENCODING="utf-8")


def test_names_print_as_text(model, other):
    (model / "assets/[bold]\x1b[2J\n\u202e.txt").write_text("x")
    escaped = r"[bold]\x1b[2J\n\u202e.txt"
    for shown in (
        cli("verify", model).out,
        cli("show", model).out,
        cli("diff", other / "fingerprint.pb", model).out,
        on_terminal("verify", model),
        cli("write", model).err,
    ):
        assert escaped in shown and "\x1b[2J" not in shown


def test_an_ascii_terminal(model):
    path = model.rename(model.with_name("模型"))
    code = "import sys; from tf_fingerprint_ext.cli.main import main; sys.exit(main())"
    assert python(code, "verify", path, PYTHONIOENCODING="ascii").startswith("OK")


def test_no_command_imports_tensorflow_or_rich(model):
    code = """
import sys
from tf_fingerprint_ext.cli.main import main
m = sys.argv[1]
for command in (["show", m], ["write", m], ["verify", m], ["diff", m, m], ["scan", m, "--verify"]):
    assert main(command) == 0
assert not {"tensorflow", "rich", "numpy"} & set(sys.modules)
sys.modules["tensorflow"] = None
import tf_fingerprint_ext as tfe
try:
    tfe.save(object(), m)
except tfe.FingerprintError as error:
    print(error)
"""
    assert "[tensorflow-cpu]" in python(code, model)


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == "tf-fingerprint 2.0.0\n"


@pytest.mark.parametrize("redirect", [">&-", "2>&-", ">&- 2>&- <&-", "| true", "--json >&-"])
def test_a_closed_stream_does_not_change_the_verdict(model, other, redirect):
    flip(other / "saved_model.pb")
    for path, code in ((model, 0), (other, 1), (model / "absent", 2)):
        script = f'set -o pipefail; "$0" -m tf_fingerprint_ext verify "$1" {redirect}'
        done = subprocess.run(
            ["bash", "-c", script, sys.executable, path], env=environment(), capture_output=True
        )
        assert done.returncode == code and b"Traceback" not in done.stderr


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_output_that_cannot_be_stored_is_an_error(model):
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "tf_fingerprint_ext", "show", model]
        done = subprocess.run(command, env=environment(), stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2 and b"Cannot write the output" in done.stderr


def test_json_has_real_characters_under_an_ascii_locale(model):
    path = model.rename(model.with_name("modèle"))
    code = "import sys; from tf_fingerprint_ext.cli.main import main; main(sys.argv[1:])"
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert json.loads(python(code, "verify", path, "--json", **ascii_locale))["path"] == str(path)


def test_running_out_of_memory_is_no_verdict_and_no_traceback(model):
    os.truncate(model / "saved_model.pb", 2**30)
    code = """
import contextlib, resource, sys
from tf_fingerprint_ext.cli.main import main
resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
with contextlib.redirect_stderr(sys.stdout):
    print(main(["show", sys.argv[1]]))
"""
    message, code = python(code, model).splitlines()
    assert "not enough memory" in message and code == "2"


def test_each_help_has_two_examples_that_parse(capsys):
    for module in pkgutil.iter_modules(commands.__path__):
        with pytest.raises(SystemExit):
            main([module.name, "--help"])
        examples = re.findall("^  tf-fingerprint (.*)", capsys.readouterr().out, re.MULTILINE)
        assert len(examples) == 2, module.name
        for example in examples:
            assert _parser().parse_args(shlex.split(example)).run.__module__.endswith(module.name)
