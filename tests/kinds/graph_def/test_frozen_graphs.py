"""Frozen graphs through the commands. None of this needs TensorFlow."""

import shutil
import zipfile

import pytest

import tf_fingerprint_ext as tfe
from tests.kind_files import PUBLIC, problem_of
from tests.kinds.tflite.test_tflite_files import tar_of
from tests.support import RELEASE, ROOT, cli, python
from tf_fingerprint_ext.formats import wire
from tf_fingerprint_ext.kinds.locating import locate
from tf_fingerprint_ext.kinds.reading import read_model
from tf_fingerprint_ext.models.model import Summary, TensorSpec

GRAPHS = ROOT / "tests/releases/1.2/kinds/graph_def"
IDS = dict(line.split("\t") for line in (GRAPHS / "ids.tsv").read_text().splitlines())
DENSE, OLD_CALL = ((GRAPHS / name).read_text() for name in ("dense.pbtxt", "old_call.pbtxt"))
CONSTANTS = (GRAPHS / "constants.pbtxt").read_text()
BINARY = (GRAPHS / "dense.pb").read_bytes()
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 4321\n"
PARTS = ("program", "signatures", "objects", "weights", "assets")


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def fingerprint_of(content, folder):
    return tfe.compute_fingerprint(written(folder / "given.pb", content))


@pytest.mark.parametrize("name", IDS)
def test_the_released_ids_under_any_name(name, tmp_path):
    for path in (GRAPHS / name, shutil.copy(GRAPHS / name, tmp_path / "model.bin")):
        found = tfe.compute_fingerprint(path)
        assert (found.kind, found.pin) == ("graph_def", IDS[name])


def test_text_and_binary_have_one_id_without_tensorflow():
    code = """
import sys, tf_fingerprint_ext as tfe
print(tfe.compute_fingerprint(sys.argv[1]).id, {"tensorflow", "numpy"} & set(sys.modules))
"""
    printed = python(code, GRAPHS / "dense.pbtxt", PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION="python")
    assert printed == f"{IDS['dense.pb']} set()\n"


@pytest.mark.parametrize(
    ("text", "old", "new", "changed"),
    [
        (DENSE, "float_val: 0.5", "float_val: [0.5, 0.5]", []),
        (DENSE, "float_val: 0.5", r'tensor_content: "\0\0\0?\0\0\0?"', []),
        (DENSE, 'op: "MatMul"', 'op: "MatMul" device: "/gpu:0"', []),
        (DENSE, "producer: 1882", "producer: 22", []),
        (DENSE, "producer: 1882", "producer: 21", ["program"]),
        (DENSE, "float_val: 0.5", "float_val: 0.25", ["weights"]),
        (DENSE, "float_val: 0.5", "", ["weights"]),
        (DENSE, "float_val: 0.5", "float_val: [0.5, 0.5, 0.5]", ["program", "weights"]),
        (DENSE, "float_val: 0.5", "float_val: 0.5 double_val: 1", ["program"]),
        (DENSE, "2 } dim { size: 2", "4 } dim { size: 1", ["program", "weights"]),
        (DENSE, '"product"', '"renamed"', ["program"]),
        (DENSE, '["x", "kernel"]', '["kernel", "x"]', ["program"]),
        (DENSE, '"BiasAdd"', '"Sub"', ["program"]),
        (DENSE, "versions", 'node { name: "z" op: "NoOp" } versions', ["program"]),
        (CONSTANTS, "int_val: 1 ", "int_val: 0 ", ["program"]),
        (CONSTANTS, "4097 } } ", "4097 } } float_val: 1", ["weights"]),
        (CONSTANTS, "half_val: 15360", "half_val: 80896", ["program", "weights"]),
        (OLD_CALL, '"Neg"', '"Abs"', ["program"]),
        (OLD_CALL, '"words"', '"others"', ["program"]),
        (OLD_CALL + "versions { producer: 27 }", '"words"', '"others"', []),
        (OLD_CALL + "versions { producer: 27 }", '"negate"', '"negate_7"', []),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_what_an_edit_changes(text, old, new, changed, tmp_path):
    assert old in text
    a, b = fingerprint_of(text, tmp_path), fingerprint_of(text.replace(old, new), tmp_path)
    assert [part for part in PARTS if getattr(a, part) != getattr(b, part)] == changed
    assert (a.id == b.id) == (not changed)


def test_every_cut_fails_the_pin(tmp_path):
    for size in range(len(BINARY)):
        path = written(tmp_path / "cut.pb", BINARY[:size])
        try:
            assert not tfe.verify(path, expect=IDS["dense.pb"]).ok
        except tfe.FingerprintError:
            assert size < 20  # Too little is left to tell what the file was.


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (BINARY[:150], "truncated"),
        (BINARY + b"\xff\xff", "corrupt"),
        (BINARY + BINARY, "corrupt"),
        (DENSE[:500], "corrupt"),
        (DENSE.replace('name: "x"', 'name: "w"'), "corrupt"),
        (b"", "empty"),
        (POINTER, "lfs-pointer"),
        ("<!DOCTYPE html><p>Sign in", "web-page"),
    ],
    ids=range(8),
)
def test_damage_is_named(tmp_path, content, kind):
    path = written(tmp_path / "frozen.pb", content)
    assert problem_of(path).kind == kind
    run = cli("show", path)
    assert run.code == 1 and "frozen.pb" in run.err


def test_a_file_that_is_both_text_and_binary_is_refused(tmp_path):
    # As text, the node's length begins a comment, and its name is a node.
    both = b"\x0a#" + b"\x0a\x0d" + b'node{op:"A"}#' + wire.delimited(2, b"Placeholder")
    both += wire.delimited(4, b"cpu:0")
    assert problem_of(written(tmp_path / "both.pb", both)).kind == "unsupported"


def test_a_graph_that_is_also_an_archive_keeps_an_id_of_its_own(tmp_path):
    def node(device):  # Its op is not spelled as TensorFlow's are, so it does not mark a graph.
        return wire.delimited(1, b"\x0a\x01a\x12\x01f" + wire.delimited(4, device))

    start = node(bytes(10227)).rstrip(b"\0")
    both = tar_of((start.decode(errors="surrogateescape"), b""), ("dense.pb", BINARY))
    both = both[: len(start) + 10227].ljust(len(start) + 10227, b"\0")
    assert both == node(both[len(start) :])
    assert fingerprint_of(both, tmp_path).id != IDS["dense.pb"]


def test_what_it_says_of_itself():
    model = read_model(locate(GRAPHS / "dense.pb"))
    inputs, outputs = TensorSpec("x", "float32", (None, 2)), TensorSpec("y", "float32", None)
    assert model.summary() == Summary(6, "tensorflow", None, (inputs,), (outputs,))
    assert [line.partition(" attributes ")[0] for line in model.details()] == [
        "bias = Const()",
        "kernel = Const()",
        "product = MatMul(x, kernel)",
        "x = Placeholder()",
        "y = BiasAdd(product, bias)",
    ]
    assert (model.biases(), model.notes()) == ({b"kernel": b"bias"}, [])


def test_a_graph_with_variables_gets_a_note(tmp_path):
    path = written(tmp_path / "g.pbtxt", DENSE + 'node { name: "v" op: "VariableV2" }')
    assert "it is not frozen" in " ".join(cli("show", path).out.split())


def test_effects(tmp_path):
    text = DENSE + 'node { name: "leak" op: "ReadFile" input: "x" }'
    path = written(tmp_path / "g.pbtxt", text)
    assert cli("verify", GRAPHS / "dense.pb", "--deny", "all", "--allow-unrecorded").code == 0
    run = cli("verify", path, "--deny", "file-read")
    assert run.code == 1 and "ReadFile in node 'leak'" in run.out + run.err


@pytest.mark.parametrize(
    ("text", "old", "new", "code"),
    [
        (DENSE, "float_val: 0.5", "float_val: nan", 1),
        (DENSE, "2 } } float_val: 0.5", "1 } } float_val: nan", 1),
        (DENSE, "2 } } float_val: 0.5", "9000 } } float_val: nan", 1),  # Too long for a weight.
        (DENSE, "2 } } float_val: 0.5", "9000 } } float_val: 0.5", 0),
        (DENSE.replace("BiasAdd", "Maximum"), "2 } } float_val: 0.5", "1 } } float_val: nan", 0),
    ],
    ids=range(5),
)
def test_verify_finds_nans_however_they_are_stored(tmp_path, text, old, new, code):
    assert old in text
    run = cli(
        "verify",
        written(tmp_path / "g", text.replace(old, new)),
        "--fail-on",
        "nonfinite",
        "--allow-unrecorded",
    )
    assert run.code == code == ("NaN" in run.out)


@pytest.mark.parametrize("name", ["saved_model.pb", "fingerprint.pb", "keras_metadata.pb"])
def test_it_is_not_promoted_under_a_name_that_hides_it(tmp_path, name):
    pin = tfe.compute_fingerprint(GRAPHS / "dense.pb").pin
    run = cli("promote", GRAPHS / "dense.pb", tmp_path / name, "--expect", pin)
    assert run.code == 2 and "Choose another name" in run.err and not list(tmp_path.iterdir())


def test_approve_promote_and_lock(tmp_path):
    listed, served, lock = tmp_path / "approved.txt", tmp_path / "served", tmp_path / "models.lock"
    assert tfe.verify(GRAPHS / "dense.pb", allow_unrecorded=True).partial
    assert cli("approve", GRAPHS / "dense.pbtxt", "--list", listed).code == 0
    served.mkdir()
    assert cli("promote", GRAPHS / "dense.pb", served / "m.pb", "--approved", listed).code == 0
    assert cli("promote", GRAPHS / "old_call.pbtxt", served / "n", "--approved", listed).code == 1
    assert (served / "m.pb").read_bytes() == BINARY
    assert cli("scan", served, "--all", "--lock", lock).code == 0
    assert IDS["dense.pb"] in lock.read_text()
    assert cli("scan", served, "--check", lock).code == 0
    for content in (BINARY[:150], b"junk"):
        written(served / "m.pb", content)
        assert cli("scan", served, "--check", lock).code == 1


def test_diff_measures_the_constants(tmp_path):
    new = written(tmp_path / "new.pbtxt", DENSE.replace("float_val: 0.5", "float_val: 0.75"))
    found = tfe.diff(GRAPHS / "dense.pb", new)
    assert [(m.relative, m.largest) for m in found.movements] == [(0.5, 0.25)]
    assert cli("diff", GRAPHS / "dense.pb", new, "--allow", "weights").code == 0
    written(new, DENSE.replace("float_val: 0.5", "float_val: nan"))
    options = ("--allow", "weights", "--fail-on", "nonfinite")
    assert cli("diff", GRAPHS / "dense.pb", new, *options).code == 1


def test_diff_names_another_op(tmp_path):
    new = written(tmp_path / "new.pbtxt", DENSE.replace("BiasAdd", "Sub"))
    run = cli("diff", GRAPHS / "dense.pb", new, "--allow", "weights")
    assert run.code == 1 and "BiasAdd" in run.out and "Sub" in run.out


def test_a_scan_takes_no_other_file_for_a_graph(model, tmp_path):
    two_strings = wire.delimited(1, wire.delimited(1, b"cat") + wire.delimited(2, b"Animal"))
    others = {
        "labels.pb": two_strings * 2,
        "labels": two_strings * 2,
        "empty.pb": b"",
        "pointer.pb": POINTER,
        "mediapipe.pbtxt": 'node { name: "a" calculator: "FlowLimiterCalculator" }',
        "run/events.out.tfevents.1.host": b"\x18" + bytes(7) + BINARY,
        "run/graph.pbtxt": DENSE + "field_of_the_future: 1",
        "model/assets.extra/frozen.pb": BINARY,
    }
    for name, content in {**others, "frozen": BINARY, "text/graph.pbtxt": DENSE}.items():
        written(tmp_path / name, content)
    found = {result.path: result.ok for result in tfe.scan(tmp_path, all_kinds=True)}
    assert found == {"frozen": True, "model": True, "text/graph.pbtxt": True}
    assert [result.path for result in tfe.scan(tmp_path)] == list(found)


def test_an_archive_stands_for_its_saved_model_and_a_lock_covers_the_rest(tmp_path):
    root, lock = tmp_path / "root", tmp_path / "models.lock"
    archive = shutil.make_archive(str(root / "both"), "zip", RELEASE / "models", "affine")
    assert cli("scan", root, "--all", "--lock", lock).code == 0
    with zipfile.ZipFile(archive, "a") as both, zipfile.ZipFile(root / "alone.zip", "w") as alone:
        both.writestr("frozen.pb", BINARY)
        alone.writestr("frozen.pb", BINARY)
    written(root / "cut.pb", BINARY[:150])
    assert cli("scan", root, "--check", lock).code == 1
    listed = [result.path for result in tfe.scan(root, all_kinds=True)]
    assert listed == ["alone.zip", "both.zip", "both.zip/frozen.pb", "cut.pb"]
    assert tfe.compute_fingerprint(archive).kind == "saved_model"
    assert tfe.compute_fingerprint(root / "alone.zip").id == IDS["dense.pb"]


def public_graphs():
    folders = (PUBLIC, PUBLIC.parent / "converted")
    rows = [
        (folder, *line.split("\t")[:3])
        for folder in folders
        if folder.is_dir()
        for line in (folder / "manifest.tsv").read_text().splitlines()
    ]
    return [folder / name / file for folder, name, file, kind in rows if kind == "graphdef"]


@pytest.mark.parametrize("path", public_graphs(), ids=lambda path: path.name)
def test_a_public_graph_fails_its_pin_when_cut_in_half(path, tmp_path):
    pin, whole = tfe.compute_fingerprint(path).pin, path.read_bytes()
    assert cli("verify", path, "--expect", pin).code == 0
    half = written(tmp_path / path.name, whole[: len(whole) // 2])
    assert cli("verify", half, "--expect", pin).code == 1
