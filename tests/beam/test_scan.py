"""Scans on Beam's local runner."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import tf_fingerprint_ext as tfe
from tests.inventory.trees import place, touch
from tests.kind_files import KINDS
from tests.support import ROOT, SHARD, cli, environment, flip, python

pytestmark = pytest.mark.ecosystem
beam = pytest.importorskip("apache_beam")

IN_PROCESS = "--runner=FnApiRunner"
TWO_PROCESSES = f"{IN_PROCESS} --direct_num_workers=2 --direct_running_mode=multi_processing"


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "root"
    for number in range(1, 21):
        place(root, f"m/{number}")
    flip(root / "m/3" / SHARD)
    (root / "m/4/saved_model.pb").write_bytes(b"\xff" * 9)
    (root / "m/latest").symlink_to("20")
    tfe.write_fingerprint(place(root, "\u6a21\udcff/v0.1", "tiny"), parents=[f"fp1:{'0' * 64}"])
    touch(root, "m/21/assets/a", "m.tflite")
    shutil.copy(KINDS / "recorded.keras", root)
    shutil.make_archive(str(root / "packed"), "zip", root / "m/1")
    return root


def pipeline(flags):
    return beam.Pipeline(argv=flags.split())


def test_the_command_on_two_processes_prints_what_it_prints_alone(root, tmp_path):
    assert cli("scan", root / "m/1", "--lock", tmp_path / "lock").code == 0
    options = ["--all", "--verify", "--duplicates", "--lineage", "--check", "lock", "--json"]
    alone, spread = (
        subprocess.run(
            [sys.executable, "-m", "tf_fingerprint_ext", "scan", "root", *options, *extra],
            cwd=tmp_path,
            env=environment(),
            capture_output=True,
        )
        for extra in ([], [f"--beam={TWO_PROCESSES}"])
    )
    assert (spread.returncode, spread.stdout) == (1, alone.stdout), spread.stderr
    models = json.loads(spread.stdout)["models"]
    assert len(models) == 26
    assert [m["path"] for m in models if not m["ok"]] == ["m/21", "m/3", "m/4", "m.tflite"]


def test_the_transform_spreads_models_over_both_processes(root, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    for number in range(100, 140):
        place(root, f"m/{number}")
    from tf_fingerprint_ext.beam import Scan

    with pipeline(TWO_PROCESSES) as p:
        results = p | Scan(root / "m", verify=True)
        lines = results | beam.Map(lambda result: f"{os.getpid()} {result.path} {result.ok}")
        lines | beam.io.WriteToText(str(tmp_path / "out"))
    rows = [line.split() for f in tmp_path.glob("out*") for line in f.read_text().splitlines()]
    assert (len(rows), {path for _, path, ok in rows if ok != "True"}) == (62, {"3", "4", "21"})
    assert len({int(pid) for pid, _, _ in rows} - {os.getpid()}) == 2


def test_roots_from_a_collection(root):
    from apache_beam.testing.util import assert_that, equal_to

    from tf_fingerprint_ext.beam import Scan

    roots = {f"{root}/m/1": True, f"{root}/packed.zip": True, f"{root}/absent": False}
    with pipeline(IN_PROCESS) as p:
        found = p | beam.Create(roots.keys()) | Scan() | beam.Map(lambda r: (r.path, r.ok))
        assert_that(found, equal_to(roots.items()))


@pytest.mark.parametrize(
    ("where", "options", "code"),
    [
        ("m/1", [], 0),
        ("m", ["--approved", f"fp1:{'0' * 64}"], 1),
        ("packed.zip", ["--verify"], 0),
        ("m/21", ["--verify"], 2),
        ("absent.zip", [], 2),
    ],
)
def test_the_same_text_and_exit_code(root, tmp_path, where, options, code):
    shared = tmp_path / "shared"
    run = cli("scan", root / where, *options, f"--beam={IN_PROCESS} --temp_location={shared}")
    assert (run.code, run.out) == (code, cli("scan", root / where, *options).out)
    assert not list(shared.glob("*"))


@pytest.mark.parametrize("flags", ["--runner=Nowhere", "--direct_num_workers=many", "'"])
def test_bad_pipeline_options(root, flags):
    run = cli("scan", root, f"--beam={flags}")
    assert (run.code, run.out) == (2, "") and "pipeline options" in run.err


@pytest.mark.parametrize("lost", [0, 1, 2])
def test_a_lost_result_is_an_error(lost):
    from tf_fingerprint_ext.beam.running import in_order
    from tf_fingerprint_ext.beam.transforms import Numbered

    steps = [Numbered(number, [], is_last=number == 2) for number in range(3) if number != lost]
    with pytest.raises(tfe.FingerprintError, match="Not all results"):
        in_order(steps)


def test_a_bucket(s3, model):
    url = s3.upload(model, "root/m/1").removesuffix("/m/1")
    run = cli("scan", url, "--verify", f"--beam={IN_PROCESS}")
    assert run.code == 0 and "fp1:07b40db4ad98" in run.out


def test_a_temp_location_on_s3_names_the_extra(s3, model):
    code = """import contextlib, sys
sys.modules["boto3"] = None
from tf_fingerprint_ext.cli.main import main
with contextlib.redirect_stderr(sys.stdout):
    print(main(sys.argv[1:]))"""
    printed = python(code, "scan", model, f"--beam={IN_PROCESS} --temp_location={s3.url}/t")
    assert printed.endswith("A --temp_location on s3:// needs apache-beam[aws].\n2\n")
