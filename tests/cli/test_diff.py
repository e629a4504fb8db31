"""The `diff` command's options and renderings."""

import math
import re

import pytest

from tests.cli.test_main import on_terminal
from tests.comparison.stores import pair, write
from tests.scheme.building import call, entries, function, graph, node
from tests.support import cli, edited_graph, python

NAMES = [
    "a|b",
    "a\\|b",
    "`code` ``` " + "`" * 90,
    "<img src=x onerror=y> &amp;",
    "[link](http://example.com) www.example.com",
    "**bold** _it_ @someone #1 :smile: $x$",
    "line\n# heading\x1b[2J",
    "ends\\",
]


def test_markdown_keeps_every_name_as_text(tmp_path):
    markdown_it = pytest.importorskip("markdown_it")

    def side(folder, value):
        tensors = {name: [value] for name in NAMES} | {f"{name}/same": [7.0] for name in NAMES}
        files = {"assets/<b>|`.txt": f"<i>{value}|`\n".encode(), f"assets.extra/[{value}](y)": b"1"}
        return write(
            tmp_path / folder, tensors, nodes=[node("y", f"<{folder}>|", "x")], files=files
        )

    gates = "--fail-on=nonfinite,effects,pin", "--max-change=1"
    run = cli("diff", side("old", 1.0), side("new", math.nan), "--format=markdown", *gates)
    assert run.code == 1 and run.out.startswith("## Model review: not passed\n")
    blocks = markdown_it.MarkdownIt("commonmark").enable("table").parse(run.out)
    spans = [span for block in blocks for span in block.children or ()]
    assert {span.type for span in spans} == {"text", "code_inline", "strong_open", "strong_close"}
    assert "html_block" not in {block.type for block in blocks}
    assert not re.search(r"[<>@#$|\[\\]", "".join(s.content for s in spans if s.type == "text"))
    shown = {span.content for span in spans if span.type == "code_inline"}
    assert {NAMES[0], *NAMES[3:6], r"line\n# heading\x1b[2J", "ends\\", "assets/<b>|`.txt"} <= shown


def test_markdown_of_a_retrain(tmp_path):
    old = {"a/kernel": [3.0, 4.0], "b/kernel": [1.0]}
    paths = pair(tmp_path, old, old | {"a/kernel": [3.0, 4.5]})
    run = cli("diff", *paths, "--format", "markdown", "--allow", "weights", "--max-change", "0.2")
    assert run.code == 0
    assert [line for line in run.out.splitlines() if line and "fp1:" not in line] == [
        "## Model review: passed",
        "**Passed:** only allowed parts changed, and every gate passed.",
        "Changed: weights.",
        "| Gate | Verdict | Why |",
        "| --- | --- | --- |",
        "| max-change | passed |  |",
        "### Weights",
        "1 of 2 tensors changed.",
        "| Tensor | Relative change | Largest change | Elements changed | Not finite |",
        "| --- | --- | --- | --- | --- |",
        "| `a/kernel` | 0.1 | 0.5 | 50% |  |",
        "1 layer did not move: `b`.",
    ]


@pytest.mark.parametrize(
    ("options", "code", "word", "why"),
    [
        ("", 1, "Not passed", "the models differ"),
        ("--allow=weights", 0, "Passed", "only allowed parts changed, and every gate passed"),
        ("--fail-on=nonfinite", 1, "Not passed", "the models differ"),
        (
            "--allow=assets",
            1,
            "Not passed",
            "a change to weights is not allowed (`--allow weights,assets` accepts that)",
        ),
        ("--allow=weights --max-change=0", 1, "Not passed", "the gate max-change failed"),
    ],
)
def test_the_verdict_ends_the_text_and_leads_the_markdown(tmp_path, options, code, word, why):
    paths = pair(tmp_path, {"a": [1.0]}, {"a": [2.0]})
    for form, at, line in ("text", -1, f"{word}: {why}."), ("markdown", 2, f"**{word}:** {why}."):
        run = cli("diff", *paths, *options.split(), "--format", form)
        assert (run.code, run.out.splitlines()[at]) == (code, line)


def test_the_last_line_of_an_undecided_gate(model):
    run = cli("diff", model / "fingerprint.pb", model, "--fail-on=pin")
    assert run.code == 2 and run.out.endswith("\nUndecided: the gate pin is undecided.\n")


def test_bars_only_on_a_terminal(tmp_path):
    paths = pair(tmp_path, {"a": [1.0], "b": [2.0]}, {"a": [5.0], "b": [6.0]})
    shown = on_terminal("diff", *paths, NO_COLOR="1", PYTHONIOENCODING="utf-8")
    assert "  ██████████ a: " in shown and "  █████      b: " in shown
    assert "  #####     " in on_terminal("diff", *paths, PYTHONIOENCODING="ascii")
    assert "\n  a: values changed" in cli("diff", *paths).out


@pytest.fixture
def wrapped(tmp_path):
    """Two models. Their `serving_default` computes the same, and their `other` does not."""

    def side(name, op, last, **options):
        model = write(tmp_path / name, nodes=[node("o", op, "x"), last], **options)
        with edited_graph(model) as meta:
            other = meta.signature_def.add(key=b"other", value=meta.signature_def[0].value)
            other.value.outputs[0].value.name = b"o:0"
        return model

    negate = function("f", node("body", "Neg", "a"))
    negate.ret[0].value = b"body:y:0"
    calling = node("y", "PartitionedCall", "x", f=call("f"))
    return side("old", "Sin", node("y", "Neg", "x")), side(
        "new", "Cos", calling, functions=[negate]
    )


def test_equivalent(wrapped):
    run = cli("diff", *wrapped, "--equivalent")
    assert run.code == 1 and "not proved" in run.out and "proved equivalent" in run.out
    one = "diff", *wrapped, "--equivalent", "--signature", "serving_default"
    run = cli(*one, "--ignore-debug", "--json")
    assert (run.code, run.json["ok"], run.json["equivalent"]) == (0, True, True)
    assert run.json["changed"] == ["program"]
    assert (
        "| `serving_default` | `serve` | proved equivalent |" in cli(*one, "--format=markdown").out
    )
    assert cli(*one, "--signature", "other").code == 1
    assert cli(*one, "--signature", "absent").code == 2
    (wrapped[1] / "model.tflite").write_bytes(b"another model")
    assert cli(*one, "--fail-on", "pin").code == 1
    run = cli("diff", *wrapped, "--equivalent", "--fail-on=nonfinite")
    assert run.out.endswith("\nNot passed: the models are not proved equivalent.\n")


def test_nothing_is_proved_of_a_lone_record(model):
    run = cli("diff", model / "fingerprint.pb", model, "--equivalent")
    assert run.code == 2 and "Give the model itself" in run.err


@pytest.mark.parametrize(
    "options",
    ["--signature=f", "--ignore-debug", "--equivalent --allow=weights", "--json --format=markdown"],
)
def test_an_option_that_would_be_ignored_is_refused(model, options):
    assert cli("diff", model, model, *options.split()).code == 2


def test_a_frozen_graph_is_not_taken_for_a_fingerprint(model, tmp_path):
    frozen = tmp_path / "frozen_graph.pb"
    frozen.write_bytes(graph(node("y", "Neg", "x")).graph_def.SerializeToString())
    run = cli("diff", frozen, model)
    assert run.code == 1 and "graph_def and saved_model" in " ".join(run.out.split())
    assert "write --force" not in run.err


@pytest.mark.parametrize(("op", "words"), [("XlaCallModule", "jax2tf"), ("Custom", "binary data")])
def test_bytecode_is_not_printed(tmp_path, op, words):
    def side(name):
        module = b"ML\xefR\rStableHLO_v1.0.0\0\x01\x1b/home/" + name.encode() + b"/train.py"
        return write(tmp_path / name, nodes=[node("y", op, "x", module=module)])

    paths = side("ann"), side("bob")
    for options in ((), ("--json",), ("--format=markdown",)):
        shown = cli("diff", *paths, *options).out
        assert words in shown and "StableHLO" not in shown


def test_the_order_of_lines_does_not_depend_on_the_hash_seed(tmp_path):
    keys = ["container", "shared_name", "frame_name", "_xla_compile_id"]

    def side(name, number):
        shared = [dict.fromkeys(keys, b"%d" % (i * number)) for i in range(2)]
        nodes = [node(f"n{i}", "Op", "x", k=number, **shared[i]) for i in range(2)]
        tensors = {f"{letter}/w": [number + 1.0] for letter in "abcdef"}
        model = write(tmp_path / name, tensors, nodes=[*nodes, node("y", "Add", "n0", "n1")])
        with edited_graph(model) as meta:
            signature = meta.signature_def[0].value
            for letter in "abcdef":
                signature.inputs.add(**entries(**{letter: {"name": b"x:0"}})[0])
                signature.defaults.add(key=letter.encode(), value={"dtype": 3, "int_val": [number]})
        return model

    code = "import sys, tf_fingerprint_ext as tfe; print(tfe.diff(*sys.argv[1:]).to_dict())"
    paths = side("old", 0), side("new", 1)
    (shown,) = {python(code, *paths, PYTHONHASHSEED=seed) for seed in "1234"}
    assert re.findall(r"default of (\w)", shown) == list("abcdef")
