"""A pin admits only the model that it was made from."""

import re

import pytest
from blake3 import blake3

import tf_fingerprint_ext as tfe
from tests.support import OTHER_ID, cli, edited_graph, flip, kinds

PINNED = [
    "keras_metadata.pb",
    "tfhub_module.pb",
    "model.tflite",
    "batching_params.pbtxt",
    "variables/table.bin",
    "variables/embeddings/keys",
    "assets.extra/tf_serving_warmup_requests",
    "assets.extra/saved_model_config.pb",
]
UNPINNED = [
    "README.md",
    "model.sig",
    "debug/saved_model_debug_info.pb",
    "logs/run.txt",
    "variables/.DS_Store",
    "variables/variables.data-00001-of-00002",
]


def add(model, name, data=b"content"):
    (model / name).parent.mkdir(parents=True, exist_ok=True)
    (model / name).write_bytes(data)


def test_a_model_with_nothing_beyond_its_id_has_that_for_its_pin(other):
    fingerprint = tfe.compute_fingerprint(other)
    assert fingerprint.pin == fingerprint.id == cli("show", other, "--json").json["pin"]
    assert fingerprint.kind == "saved_model" and "pin" not in cli("show", other).out.split()
    assert tfe.Fingerprint().pin is None


def test_the_pin_as_the_format_page_defines_it(other):
    def digest(label, data):
        return blake3(data, derive_key_context=f"tf_fingerprint_ext 1 {label}").digest()

    add(other, "model.tflite", b"abc")
    content = digest("content", b"li3e32:" + digest("chunk", b"abc") + b"e")
    suffix = digest("pin", b"lll12:model.tflite32:" + content + b"eee").hex()
    assert tfe.compute_fingerprint(other).pin == f"{tfe.read_fingerprint(other).id}+{suffix}"


@pytest.mark.parametrize("name", PINNED)
def test_a_file_that_a_loader_uses_is_in_the_pin_and_not_in_the_id(other, name):
    bare = tfe.read_fingerprint(other)
    add(other, name)
    first = tfe.write_fingerprint(other, force=True)
    assert first != bare and re.fullmatch(rf"{bare.id}\+[0-9a-f]{{64}}", first.pin)
    assert first.pin == tfe.read_fingerprint(other).pin == tfe.verify(other).fingerprint.pin
    assert first.pin in cli("show", other).out
    report = tfe.verify(other, expect=first.pin, strict=True)
    assert report.ok and not report.notes

    flip(other / name)
    tfe.write_fingerprint(other, force=True)
    report = tfe.verify(other, expect=first.pin, strict=True)
    assert kinds(report) == {".": "unexpected-id"} and name in str(report.problems[0])
    for expect in (first, first.id):
        assert kinds(tfe.verify(other, expect=expect)) == {".": "unexpected-id"}

    (other / name).unlink()
    tfe.write_fingerprint(other, force=True)
    assert not tfe.verify(other, expect=first.pin).ok


@pytest.mark.parametrize("name", UNPINNED)
def test_other_files_are_not_in_the_pin(other, name):
    add(other, name)
    assert tfe.compute_fingerprint(other).pin == tfe.read_fingerprint(other).id


def test_names_count_as_well_as_bytes(other):
    add(other, "variables/a")
    before = tfe.compute_fingerprint(other).pin
    (other / "variables/a").rename(other / "variables/b")
    assert tfe.compute_fingerprint(other).pin != before


def test_a_tflite_file_beside_the_graph_is_added(other):
    add(other, "model.tflite")
    assert kinds(tfe.verify(other)) == {"model.tflite": "added"}


@pytest.mark.parametrize("name", ["batching_params.pbtxt", PINNED[4], PINNED[6]])
def test_what_serving_reads_must_be_in_the_record(other, name):
    add(other, name)
    (problem,) = tfe.verify(other).problems
    assert problem.kind == "no-fingerprint" and name in str(problem)
    assert tfe.verify(other, allow_unrecorded=True).partial


def keras_metadata(meta):
    meta.object_graph_def.nodes[0].user_object.metadata = b'{"class_name": "Lambda"}'


def shared_gradient(meta):
    for op_type in (b"A", b"B"):
        meta.graph_def.library.registered_gradients.add(
            gradient_func=b"g", registered_op_type=op_type
        )


def in_a_function(op):
    return lambda meta: meta.graph_def.library.function[0].node_def.add(name=b"extra", op=op)


OPS = b"""FractionalAvgPool FractionalMaxPool LearnedUnigramCandidateSampler RecordInput Skipgram
ThreadUnsafeUnigramCandidateSampler IteratorFromStringHandle IteratorFromStringHandleV2
IteratorToStringHandle MultiDeviceIteratorFromStringHandle MultiDeviceIteratorToStringHandle"""
GRAPH_CASES = {
    "keras metadata": (keras_metadata, True),
    "producer 21": (lambda meta: setattr(meta.graph_def.versions, "producer", 21), True),
    "producer 22": (lambda meta: setattr(meta.graph_def.versions, "producer", 22), False),
    "shared gradient": (shared_gradient, True),
    "in the main graph": (lambda meta: meta.graph_def.node.add(name=b"x", op=b"Skipgram"), True),
    "only a node's name": (lambda meta: meta.graph_def.node.add(name=b"Skipgram"), False),
    "a sampler with no state": (in_a_function(b"FixedUnigramCandidateSampler"), False),
    **{op.decode(): (in_a_function(op), True) for op in OPS.split()},
}


@pytest.mark.parametrize("case", GRAPH_CASES)
def test_the_pin_covers_a_graph_that_the_id_cannot_vouch_for(other, case):
    edit, covered = GRAPH_CASES[case]
    with edited_graph(other) as meta:
        edit(meta)
    first = tfe.write_fingerprint(other, force=True)
    assert (first.pin != first.id) == covered
    assert tfe.read_fingerprint(other).pin == first.pin
    with edited_graph(other) as meta:
        meta.meta_info_def.tensorflow_git_version = b"outside the ID"
    assert tfe.write_fingerprint(other, force=True).id == first.id
    assert tfe.verify(other, expect=first.pin, strict=True).ok != covered


def test_any_one_of_several_may_match(other):
    pin = tfe.read_fingerprint(other).pin
    for pins in ([pin, OTHER_ID], [OTHER_ID, pin]):
        assert tfe.verify(other, expect=pins).ok and tfe.verify(other, expect=iter(pins)).ok
        assert cli("verify", other, "--expect", pins[0], "--expect", pins[1]).code == 0
    assert not tfe.verify(other, expect=[OTHER_ID, OTHER_ID[:-1] + "0"]).ok


@pytest.mark.parametrize("form", ['"{}"', "'{}'\r\n", "\ufeff{}", '\ufeff" {} "', "\u201c{}\u201d"])
def test_pins_as_people_paste_them(other, form):
    add(other, "model.tflite")
    pin = tfe.write_fingerprint(other, force=True).pin
    assert cli("verify", other, "--expect", form.format(pin.upper())).code == 0


@pytest.mark.parametrize(
    "expect", [[], (), None, [None], "", '""', f"{OTHER_ID}+", f"{OTHER_ID}+ab", f"'{OTHER_ID}"]
)
def test_what_is_no_pin_never_switches_the_check_off(other, expect):
    with pytest.raises(ValueError, match="expected fingerprint"):
        tfe.verify(other, expect=expect)


def test_a_pin_as_a_parent_stands_for_its_id(other):
    assert tfe.write_fingerprint(other, parents=f"{OTHER_ID}+{'cd' * 32}").parents == (OTHER_ID,)
