"""A gate passes only on evidence."""

import math
import shutil

import numpy as np
import pytest

import tf_fingerprint_ext as tfe
from tests.comparison.stores import checkpoints, constant, pair, write
from tests.scheme.building import node, stored_strings, text
from tests.support import cli, edited_graph

NAN, INF = math.nan, math.inf
EVERYTHING = "--allow", "program,signatures,objects,weights,assets"
ALL_GATES = "--fail-on", "nonfinite,breaking,effects,pin", "--max-change", "0.5"
W = {"w": [3.0, 4.0]}


def code(old, new, *options):
    return cli("diff", old, new, *EVERYTHING, *options).code


@pytest.mark.parametrize(
    ("old", "new", "nonfinite", "max_change"),
    [
        (W, W, 0, 0),
        (W, {"w": [3.0, 6.5]}, 0, 0),
        (W, {"w": [3.0, 6.6]}, 0, 1),
        (W, {"w": [3.0, NAN]}, 1, 1),
        (W, {"w": [3.0, -INF]}, 1, 1),
        (W, {"w": np.float16([3.0, 4.0])}, 0, 0),
        ({"w": [0.0]}, {"w": [1e-9]}, 0, 1),
        ({"w": [-INF, 4.0]}, {"w": [-INF, 4.5]}, 0, 0),
        ({"w": [NAN, 4.0]}, {"w": [NAN, 4.5]}, 0, 1),
        ({"w": [NAN, 4.0]}, {"w": [3.0, 4.0]}, 0, 1),
        ({"w": [NAN, 4.0]}, {"w": [4.0, NAN]}, 1, 1),
        ({"a": [1.0], "b": [9.0]}, {"a": [9.0], "b": [1.0]}, 0, 1),
        ({"a": [1.0], "b": [NAN]}, {"a": [NAN], "b": [1.0]}, 1, 1),
        ({"a": [10.0], "b": [11.0]}, {"a": [11.0], "b": [12.0]}, 0, 0),
        ({"a": [1.0]}, {"renamed": [1.0]}, 0, 0),
        (W, {"w": [3.0, 4.0, 5.0]}, 0, 2),
        (W, {"w": [3.0, 4.0, NAN]}, 1, 1),
        (W, W | {"added": [1.0]}, 0, 2),
        (W, W | {"added": [INF]}, 1, 1),
        (W | {"removed": [1.0]}, W, 0, 2),
        ({"w/Adam": [1.0]}, {"w/Adam": [9.0]}, 0, 0),
        ({"global_step": np.array(1, "i8")}, {"global_step": np.array(800, "i8")}, 0, 0),
        ({"quantizer/step": np.array(0.1, "f4")}, {"quantizer/step": np.array(900, "f4")}, 0, 1),
        ({"count": np.int32([1, 2])}, {"count": np.int32([900, 2])}, 0, 1),
        ({"w/Adam": [1.0]}, {"w/Adam": [NAN]}, 1, 1),
        ({"distance_metric/w": [1.0]}, {"distance_metric/w": [9.0]}, 0, 1),
        ({"step/kernel": [1.0]}, {"step/kernel": [9.0]}, 0, 1),
    ],
)
def test_the_gates_on_weights(tmp_path, old, new, nonfinite, max_change):
    paths = checkpoints(tmp_path, old, new)
    assert code(*paths, "--fail-on", "nonfinite") == nonfinite
    assert code(*paths, "--max-change", "0.5") == max_change


def test_strings_and_variants_cannot_be_measured(tmp_path):
    paths = pair(tmp_path, *({"s": (7, [], stored_strings(word))} for word in (b"a", b"b")))
    assert (code(*paths, "--fail-on", "nonfinite"), code(*paths, "--max-change", "9")) == (0, 2)
    paths = pair(tmp_path, {"v": (21, [], b"\1a1234")}, {"v": (21, [], b"\1b1234")})
    assert code(*paths, "--fail-on", "nonfinite") == code(*paths, "--max-change", "9") == 2


def test_a_weight_that_is_named_like_training_state_counts_if_a_signature_reads_it(tmp_path):
    nodes = [node("optimizer/w", "VariableV2"), node("y", "Mul", "x", "optimizer/w")]
    old, new = (write(tmp_path / str(w), {"optimizer/w": [w]}, nodes=nodes) for w in (1.0, 9.0))
    assert code(old, new, "--max-change", "0.5") == 1


@pytest.mark.parametrize(
    ("values", "nonfinite", "max_change"), [((1, 3), 0, 2), ((1, NAN), 1, 1), ((INF, 2), 1, 1)]
)
def test_the_constants_of_a_frozen_graph(tmp_path, values, nonfinite, max_change):
    def frozen(name, *weights):
        nodes = constant("mask", -INF), constant("w", *weights), node("y", "Op", "x", "w", "mask")
        return write(tmp_path / name, nodes=nodes)

    old, new = frozen("old", 1, 2), frozen("new", *values)
    assert code(old, new, "--fail-on", "nonfinite") == nonfinite
    assert code(old, new, "--max-change", "100") == max_change


@pytest.mark.parametrize(
    ("old", "new", "nonfinite", "max_change"),
    [
        (([9], [0]), ([0], [9]), 0, 2),
        (([9], [0]), ([0], [0]), 0, 2),
        (([1], [0]), ([500, 500], [0]), 0, 2),
        (([2], [NAN]), ([NAN], [NAN]), 1, 1),
    ],
)
def test_constants_that_are_swapped_reused_or_reshaped(tmp_path, old, new, nonfinite, max_change):
    def frozen(name, w, b):
        nodes = constant("w", *w), constant("b", *b), node("y", "Op", "x", "w", "b")
        return write(tmp_path / name, nodes=nodes)

    paths = frozen("old", *old), frozen("new", *new)
    assert code(*paths, "--fail-on", "nonfinite") == nonfinite
    assert code(*paths, "--max-change", "100") == max_change


@pytest.mark.parametrize(("bits", "codes"), [(0x3F000000, (0, 2)), (0x7FC00000, (1, 1))])
@pytest.mark.parametrize("spell", [lambda f: {"f": f}, lambda f: {"list": {"f": [0, f]}}])
def test_a_float_attribute(tmp_path, spell, bits, codes):
    paths = [
        write(tmp_path / str(f), nodes=[node("y", "Op", "x", alpha=spell(f))])
        for f in (0x3F800000, bits)
    ]
    assert (code(*paths, "--fail-on", "nonfinite"), code(*paths, "--max-change", "9")) == codes


def test_a_second_meta_graph_breaks_callers_that_give_no_tags(tmp_path):
    old, new = pair(tmp_path, W, W)
    with edited_graph(copy := write(tmp_path / "copy", W)) as meta:
        meta.meta_info_def.tags.append(b"gpu")
    with (new / "saved_model.pb").open("ab") as file:  # Protobuf joins the two lists.
        file.write((copy / "saved_model.pb").read_bytes())
    assert code(old, new, "--fail-on", "breaking") == 1


def test_effects_is_undecided_if_the_same_op_gets_another_path(tmp_path):
    old, new = (
        write(tmp_path / name, nodes=[text("path", name.encode()), node("y", "ReadFile", "path")])
        for name in ("data", "secrets")
    )
    assert code(old, new, "--fail-on", "effects") == 2


def test_a_failed_gate_outweighs_an_undecided_one(tmp_path):
    old = write(tmp_path / "old", W)
    new = write(tmp_path / "new", W | {"added": [1.0]}, files={"model.tflite": b"x"})
    assert code(old, new, "--max-change", "9") == 2
    assert code(old, new, "--max-change", "9", "--fail-on", "pin") == 1


def test_compiled_code_may_hold_weights(tmp_path):
    old, new = (
        write(tmp_path / name, nodes=[node("y", "XlaCallModule", "x", module=name.encode())])
        for name in ("old", "new")
    )
    assert code(old, new, "--fail-on", "nonfinite") == code(old, new, "--max-change", "9") == 2


def test_breaking(tmp_path):
    old, wider, narrower = (write(tmp_path / name) for name in ("old", "wider", "narrower"))
    with edited_graph(wider) as meta:
        meta.signature_def.add(key=b"second", value=meta.signature_def[0].value)
    with edited_graph(narrower) as meta:
        meta.signature_def[0].value.inputs[0].key = b"features"
    assert code(old, wider, "--fail-on", "breaking") == 0
    run = cli("diff", old, narrower, *EVERYTHING, "--fail-on", "breaking")
    assert run.code == 1
    assert "breaking: failed\n  serving_default: input x renamed to features\nNot passed" in run.out


def test_breaking_is_undecided_if_the_code_changed_and_no_signature_says_what_callers_use(tmp_path):
    old, new = (write(tmp_path / op, nodes=[node("y", op, "x")]) for op in ("Neg", "Sum"))
    assert code(old, new, "--fail-on", "breaking") == 0
    for model in (old, new):
        with edited_graph(model) as meta:
            meta.ClearField("signature_def")
    assert code(old, new, "--fail-on", "breaking") == 2


def test_effects(tmp_path):
    def reading(name, *readers):
        reads = [node(reader, "ReadFile", "path") for reader in readers]
        nodes = text("path", b"/data"), *reads, node("y", "StringJoin", "x", *readers)
        return write(tmp_path / name, nodes=nodes)

    none, one, two = reading("none"), reading("one", "read"), reading("two", "read", "read_1")
    renumbered = reading("renumbered", "read_7")
    pairs = (none, one), (one, two), (one, none), (one, one), (one, renumbered)
    assert [code(*paths, "--fail-on", "effects") for paths in pairs] == [1, 1, 0, 0, 0]
    assert "effects: 1 new\n  file-read: ReadFile in node 'read'" in cli("diff", none, one).out


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("keras_metadata.pb", "program"),
        ("model.tflite", "program"),
        ("assets.extra/saved_model_config.pb", "program"),
        ("assets.extra/tf_serving_warmup_requests", "assets"),
        ("variables/table.bin", "weights"),
    ],
)
def test_a_file_that_the_id_leaves_out_is_filed_under_its_part(tmp_path, name, part):
    old, new = (write(tmp_path / side, W, files={name: side.encode()}) for side in ("old", "new"))
    run = cli("diff", old, new)
    assert run.code == 1 and run.out.startswith(f"Changed: {part}\n") and name in run.out
    document = cli("diff", old, new, "--json").json
    assert (document["ok"], document["changed"]) == (False, [part])
    assert [(c["where"], c["kind"]) for c in document["pinned"]] == [(name, "changed")]
    assert document["changes"] == document["pinned"]
    assert [cli("diff", old, new, "--allow", what).code for what in (part, "pin", "objects")] == [
        0,
        0,
        1,
    ]
    assert cli("diff", old, new, "--allow", part, "--fail-on", "pin").code == 1
    assert code(old, new, "--fail-on", "nonfinite") == (2 if part == "weights" else 0)
    retrained = write(tmp_path / "retrained", {"w": [3.0, 5.0]})
    run = cli("diff", old, retrained, "--allow", "weights")
    assert run.code == (part != "weights") and f"\n  {name}: removed\n" in run.out
    assert cli("diff", old, retrained, "--allow", "pin").code == 1
    tfe.write_fingerprint(old)
    assert name in cli("diff", old / "fingerprint.pb", new).out


@pytest.mark.parametrize(
    "gate", ["--fail-on=nonfinite", "--fail-on=effects", "--fail-on=pin", "--max-change=100"]
)
def test_a_lone_record_decides_nothing_that_needs_the_model(tmp_path, gate):
    old, new = pair(tmp_path, W, {"w": [3.0, 4.5]})
    tfe.write_fingerprint(old)
    lone = shutil.copy(old / "fingerprint.pb", tmp_path / "production.pb")
    assert code(old, new, gate) == 0
    for paths in ((lone, new), (new, lone)):
        run = cli("diff", *paths, *EVERYTHING, gate, "--json")
        assert (run.code, run.json["ok"]) == (2, False)
        assert run.json["gates"][0]["verdict"] == "undecided"


def test_gates_that_pass_do_not_allow_a_part(tmp_path):
    paths = pair(tmp_path, W, {"w": [3.0, 4.5]})
    assert cli("diff", *paths, *ALL_GATES).code == 1
    assert cli("diff", *paths, *ALL_GATES, "--allow", "weights").code == 0
    assert code(*paths, "--max-change", "0.01", "--max-change", "5") == 1


@pytest.mark.parametrize(
    "option",
    [
        "--fail-on=",
        "--fail-on=nan",
        "--fail-on=pin,",
        "--max-change=nan",
        "--max-change=inf",
        "--max-change=-1",
    ],
)
def test_a_gate_that_means_nothing_is_refused(model, option):
    run = cli("diff", model, model, option)
    assert run.code == 2 and "Use " in run.err


def test_in_the_library(tmp_path):
    paths = pair(tmp_path, W, {"w": [3.0, 4.0, 5.0]})
    assert tfe.diff(*paths, fail_on=["pin", "nonfinite"]).passed
    found = tfe.diff(*paths, fail_on="nonfinite", max_change=1)
    assert not found.passed
    verdicts = {gate.name: gate.verdict for gate in found.gates if gate.required}
    assert verdicts == {"nonfinite": "passed", "max-change": "undecided"}
    for arguments in ({"fail_on": None}, {"max_change": "0.1"}, {"max_change": True}):
        with pytest.raises(ValueError, match="Use "):
            tfe.diff(*paths, **arguments)
