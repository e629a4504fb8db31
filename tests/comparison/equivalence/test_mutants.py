"""No mutant is proved equivalent unless it behaves as its original does.

MUTANTS sets how many are made of each model.
"""

import os
import random
import shutil

import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

import tf_fingerprint_ext as tfe
from tests.comparison.equivalence.mutations import mutate
from tests.comparison.equivalence.running import behaviour
from tests.pairs.kit import X, module, serve, table
from tests.support import edited_graph
from tests.zoo import graphs
from tests.zoo.modules import traced

MUTANTS = int(os.environ.get("MUTANTS", "30"))
CHANGES = {"change_op", "change_constant", "change_attribute"}


def calls_and_branches(path, steps=tf.range):
    m = module(a=[[1.0, 2.0], [3.0, 4.0]], b=[[0.5, -1.0], [2.0, 1.0]])
    inner = tf.function(lambda u, v: (tf.tanh(u @ m.a) - v, tf.sin(v) * m.b))

    def f(x):
        p, q = inner(x, x + 1)
        p = tf.cond(tf.reduce_sum(x) > 0, lambda: p * m.a, lambda: q - m.b)
        for _ in steps(2):
            q = tf.cos(q) + m.b
        return {"p": inner(p, q)[0], "q": q * tf.cast(tf.shape(x)[0], tf.float32)}

    serve(m, f, path)


def calls_and_branches_without_a_loop(path):
    calls_and_branches(path, range)


def shared_state(path):
    m = module(a=1.0, b=2.0, c=3.0)

    @tf.function
    def bump(x):
        before = m.a.read_value()
        m.a.assign_add(tf.reduce_sum(x) * m.c)
        return before - m.a

    def write(x):
        m.b.assign(m.b * bump(x))
        return {"first": x * m.b, "second": x + bump(x * 2)}

    m.write, m.read = traced(write), traced(lambda x: x * m.a - m.b + m.c)
    tf.saved_model.save(m, path, signatures={"write": m.write, "read": m.read})


def tables_and_noise(path):
    m = module()
    m.first, m.second = table(["0", "2"]), table(["2", "-3", "1"])
    draw = tf.function(
        lambda: tf.random.uniform([2], seed=1), experimental_attributes={"_noinline": True}
    )
    noise = tf.function(lambda: tf.random.normal([2], seed=2))

    def f(x):
        tf.debugging.Assert(tf.reduce_sum(x) > 0, ["negative"])
        words = graphs.as_words(x)
        found = tf.cast(m.first.lookup(words) - m.second.lookup(words), tf.float32)
        return found + draw() - noise() * noise()

    serve(m, f, path, X)


@graphs.exporter
def top_level(x, path):
    a, b = (tf.compat.v1.get_variable(name, [2, 2], use_resource=True) for name in "ab")
    with tf.control_dependencies([b.assign_add(x * 2)]):
        return tf.tanh(x @ a) - b.read_value() + tf.random.uniform([2], seed=1)


EXPORTS = [
    calls_and_branches,
    calls_and_branches_without_a_loop,
    shared_state,
    tables_and_noise,
    top_level,
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("export", EXPORTS)
def test_a_proved_mutant_behaves_as_its_original(export, tmp_path):
    original = tmp_path / "original"
    export(str(tmp_path / "export"))
    # A seed picks places by position and name. TensorFlow writes functions in the order of a hash
    # map, and numbers them by all that the process has traced.
    tfe.normalize(tmp_path / "export", original)
    expected = behaviour(original)
    assert expected is not None
    assert behaviour(original) == expected
    proved, caught, false_proofs = 0, 0, []
    may_never_end = export is calls_and_branches  # So only its proved mutants are run.
    for seed in range(10 * MUTANTS):
        # Each version of TensorFlow writes another graph, and so may need more seeds.
        if seed >= MUTANTS and proved >= 3 and (caught or may_never_end):
            break
        rng = random.Random(seed)
        mutant = shutil.copytree(original, tmp_path / str(seed))
        with edited_graph(mutant, saved_model_pb2.SavedModel) as meta:
            names = [mutate(meta, rng) for _ in range(rng.choice([1, 1, 2]))]
        try:
            is_proved = bool(tfe.equivalent(original, mutant))
        except tfe.FingerprintMismatchError:
            continue
        assert bool(tfe.equivalent(mutant, original)) == is_proved, (seed, names)
        if is_proved:
            found = behaviour(mutant)
            proved += found == expected
            false_proofs += [(seed, names)] * (found not in (None, expected))
        elif caught < 3 and not may_never_end and set(names) <= CHANGES:
            caught += behaviour(mutant) not in (None, expected)
    assert false_proofs == []
    assert proved >= 3, "too few mutants are proved for the test to mean much"
    assert caught >= 1 or may_never_end, "the runs do not notice a change"
