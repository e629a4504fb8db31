"""Scheme 1 is frozen. If a test here fails, change the library back; never change the test.

The IDs in tests/releases/1.0 were computed by release 1.0, with TensorFlow's five hashes.
"""

import hashlib
import re

import pytest

import tf_fingerprint_ext as tfe
from tests.scheme import building, golden_models, tables
from tests.support import REAL, RELEASE
from tf_fingerprint_ext.formats import dtypes, layout
from tf_fingerprint_ext.graph import ops
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import pin, rules

CASES = golden_models.cases()


def golden(name):
    rows = (line.split("\t") for line in (RELEASE / name).read_text().splitlines())
    return {case: values for case, *values in rows}


GOLDEN, EXPORTED, PUBLIC = map(golden, ("rules.tsv", "exports.tsv", "public.tsv"))


def computed(model):
    found = tfe.compute_fingerprint(model)
    return [found.id, f"{found.saved_model_checksum}/{found.singleprint()}"]


def test_every_case_has_an_id():
    assert list(CASES) == list(GOLDEN)
    assert sorted(path.name for path in (RELEASE / "exports").iterdir()) == list(EXPORTED)


@pytest.mark.parametrize("name", GOLDEN)
def test_a_rule_gives_its_released_id(name, tmp_path):
    assert computed(building.write(CASES[name], tmp_path)) == GOLDEN[name]


@pytest.mark.parametrize("name", EXPORTED)
def test_an_export_keeps_its_released_id(name):
    assert computed(RELEASE / "exports" / name) == EXPORTED[name]


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_model_keeps_its_released_id(real, name):
    if not (REAL / name / "saved_model.pb").exists():
        pytest.importorskip("tensorflow")
    assert computed(REAL / name) == PUBLIC[name]


def encoded(names):
    return [name.encode() for name in names]


def test_the_rules_are_these_and_no_others():
    def plain(rule):
        if isinstance(rule, re.Pattern):
            return rule.pattern, rule.flags
        return list(rule) if isinstance(rule, tuple) else rule

    found = {name: plain(rule) for name, rule in vars(rules).items() if re.match("[A-Z]", name)}
    for name in ("DROPPED_ATTRIBUTES", "NUMBERED_ATTRIBUTES", "PRESENCE_ATTRIBUTES"):
        found[name] = sorted(found[name])  # The values are only the reasons.
    assert found == {
        "DROPPED_ATTRIBUTES": encoded(tables.DROPPED_ATTRIBUTES),
        "NUMBERED_ATTRIBUTES": encoded(tables.NUMBERED_ATTRIBUTES),
        "PRESENCE_ATTRIBUTES": encoded(tables.PRESENCE_ATTRIBUTES),
        "GRADIENT_ATTRIBUTE": b"_gradient_op_type",
        "GENERATED_GRADIENT": (rb"(CustomGradient|PartitionedCall)-[0-9]+", 0),
        "DATASET_ATTRIBUTE": b"metadata",
        "GENERATED_DATASET_NAME": (rb"\n.([A-Za-z0-9]*Dataset[A-Za-z0-9]*):[0-9]+", re.DOTALL),
        "SEED_ATTRIBUTES": encoded(tables.SEED_ATTRIBUTES),
        "ANONYMOUS_RESOURCE": tables.ANONYMOUS_RESOURCE,
        "NODE_NAME_DEFAULTS": {
            **dict.fromkeys(encoded(tables.RESOURCE_OPS), b"shared_name"),
            b"TemporaryVariable": b"var_name",
        },
        "SELF_NAMING_OPS": set(encoded(tables.SELF_NAMING_OPS)),
        "BACK_EDGE_OPS": encoded(tables.BACK_EDGE_OPS),
        "PYTHON_CALL_OPS": {b"PyFunc", b"PyFuncStateless", b"EagerPyFunc"},
        "INITIALIZER_COLLECTIONS": encoded(tables.INITIALIZER_COLLECTIONS),
        "INIT_COLLECTIONS": encoded(tables.INIT_COLLECTIONS),
        "TRAIN_COLLECTION": b"saved_model_train_op",
        "PATH_COLLECTIONS": encoded(tables.PATH_COLLECTIONS),
        "VARIABLE_COLLECTIONS": encoded(tables.VARIABLE_COLLECTIONS),
    }
    assert sorted(ops.CALLS) == encoded(tables.CALL_OPS)


def test_the_rules_of_the_pin_are_these_and_no_others():
    found = {name: rule for name, rule in vars(pin).items() if re.fullmatch("[A-Z][A-Z_]+", name)}
    assert found == {
        "PINNED_FILES": (
            "keras_metadata.pb",
            "tfhub_module.pb",
            "model.tflite",
            "batching_params.pbtxt",
        ),
        "PINNED_FOLDERS": ("variables/", "assets.extra/"),
        "LAST_LENIENT_PRODUCER": 21,
        "KERNEL_STATE_OPS": tuple(encoded(tables.KERNEL_STATE_OPS)),
        "STRING_HANDLE_OPS": tuple(encoded(tables.STRING_HANDLE_OPS)),
        "NOT_A_FILE": (0, b""),
    }


@pytest.mark.parametrize("op", ["Neg", *tables.KERNEL_STATE_OPS, *tables.STRING_HANDLE_OPS])
def test_each_listed_op_puts_the_graph_in_the_pin(op, tmp_path):
    meta = building.graph(building.node("y", op, "x"))
    meta.graph_def.versions.producer = 22
    found = tfe.compute_fingerprint(building.write(building.model(meta), tmp_path))
    assert (found.pin == found.id) == (op == "Neg")


def test_the_dtypes_are_these_and_no_others():
    found = {number: (dtypes.name(number), dtypes.item_size(number)) for number in range(1000)}
    assert found == {number: (f"dtype {number}", None) for number in range(1000)} | tables.DTYPES


def test_the_ignored_files_are_these_and_no_others():
    assert (layout._CLUTTER.pattern, layout._CLUTTER.flags) == (
        r"(^|/)(\.DS_Store|Thumbs\.db|\._[^/]*|\.[^/]*\.tfe-tmp-[0-9a-f]+)$",
        re.UNICODE,
    )


def test_the_view_declares_the_released_fields():
    """Declared fields are written in order and others last, so a new one can change an ID."""
    assert hashlib.sha256(view.DESCRIPTOR.serialized_pb).hexdigest() == (
        "87ab7b2a7a57b0b0432b2f84eb151c2ab2553effa199fe0bb04702a63204ac60"
    )
