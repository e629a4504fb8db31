"""Graphs on which recursion or plain inlining would fail."""

import pytest

import tf_fingerprint_ext as tfe
from tests.comparison.equivalence import shapes
from tf_fingerprint_ext.support import limits

SIZES = {
    shapes.long: 5000,
    shapes.deep: 1500,
    shapes.repeated: 1000,
    shapes.doubling: 200,
    shapes.diamonds: 100,
}


@pytest.mark.parametrize("shape", SIZES)
def test_the_steps_grow_with_the_file(shape, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PROOF_STEPS", 10_000)
    old = shapes.write(tmp_path / "old", shape(SIZES[shape]))
    same = shapes.write(tmp_path / "same", shape(SIZES[shape]), wrapped=True)
    other = shapes.write(tmp_path / "other", shape(SIZES[shape], "Cos"), wrapped=True)
    assert tfe.equivalent(old, same)
    (proof,) = tfe.equivalent(old, other).signatures
    assert proof.reason.startswith("the old model has Sin 'n0' in function 'f")
    assert "where the new model has Cos 'n0'" in proof.reason


def test_past_the_limit_nothing_is_proved(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PROOF_STEPS", 50)
    old, new = (shapes.write(tmp_path / str(w), shapes.long(60), wrapped=w) for w in (False, True))
    (proof,) = tfe.equivalent(old, new).signatures
    assert proof.reason == "the old model takes more than 50 steps to follow"


def test_a_recursive_function_is_not_proved(tmp_path):
    functions = {"f": ["Neg", "g"], "g": ["f"]}
    old, new = (shapes.write(tmp_path / str(w), functions, wrapped=w) for w in (False, True))
    (proof,) = tfe.equivalent(old, new).signatures
    assert proof.reason == "the old model has the recursive function 'g'"
