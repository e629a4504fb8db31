"""How often `diff --run` is right about a pair of models, beside `numpy.allclose`.

Each label is first confirmed by running both sides by hand. BENCH_PAIRS picks the pairs whose
names match a pattern. Each pair's verdicts go to standard error.
"""

import os
import re
import sys
from collections import Counter

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import tf_fingerprint_ext as tfe
from benchmarks.harness import report_limit
from benchmarks.model_pairs import held_out, kit, tuned

_RETRAINS = 20


def _saved(side, path):
    if not isinstance(side, keras.Model):
        return side(path)
    side.save(f"{path}.keras")
    return f"{path}.keras"


def _by_hand(path, signature):
    """A function from a list of arrays to a list of arrays, which uses nothing of ours."""
    if path.endswith((".keras", ".h5")):
        model = keras.saving.load_model(path, compile=False)
        return lambda xs: tf.nest.flatten(
            model(_one_or_all([tf.constant(x) for x in xs]), training=False)
        )
    if path.endswith(".tflite"):
        function = Interpreter(model_path=path).get_signature_runner(signature)
        names, convert = sorted(function.get_input_details()), np.asarray
    else:
        loaded = tf.saved_model.load(path)
        function = loaded.signatures[signature]
        function.owner = loaded
        names, convert = sorted(function.structured_input_signature[1]), tf.constant
    return lambda xs: tf.nest.flatten(function(**dict(zip(names, map(convert, xs), strict=True))))


def _one_or_all(items):
    return items[0] if len(items) == 1 else items


def _are_close(old, new, rows, rtol, atol=0.0, share_of_largest=0.0):
    arrays = list(rows) if isinstance(rows, tuple) else [rows]
    for a, b in zip(old(arrays), new(arrays), strict=True):
        a, b = np.asarray(a, float), np.asarray(b, float)
        slack = atol + share_of_largest * np.nanmax(np.abs(a))
        if a.shape != b.shape or not np.allclose(a, b, rtol, slack, equal_nan=True):
            return False
    return True


def _random_like(rows, random):
    if isinstance(rows, tuple):
        return tuple(_random_like(array, random) for array in rows)
    shape = (64, *rows.shape[1:])
    if rows.dtype == object:
        return random.choice(kit.WORDS, shape).astype(object)
    if rows.dtype.kind == "i":
        return random.randint(0, rows.max(), shape).astype(rows.dtype)
    return random.normal(size=shape).astype(rows.dtype)


def _verdicts(name, pair, is_sound, root):
    folder = root / "pairs" / re.sub(r"\W", "_", f"{name} {is_sound}")
    folder.mkdir(parents=True)
    paths = _saved(pair.old, folder / "old"), _saved(pair.new, folder / "new")
    old, new = (_by_hand(path, pair.signature) for path in paths)
    if is_sound:
        is_confirmed = _are_close(old, new, pair.rows, 0, share_of_largest=pair.rounding)
    else:
        witness = pair.rows if pair.witness is None else pair.witness
        is_confirmed = not _are_close(old, new, witness, 1e-3, 1e-3)
    generated = tfe.compare_outputs(*paths)
    real = tfe.compare_outputs(*paths, inputs=pair.rows)
    served = old, new
    if pair.signature != "serving_default":  # A check by hand tries only the default one.
        served = [_by_hand(path, "serving_default") for path in paths]
    is_close = _are_close(*served, _random_like(pair.rows, np.random.RandomState(0)), 1e-4, 1e-5)
    print(f"{name}: {generated.verdict}, {real.verdict}, allclose {is_close}", file=sys.stderr)
    for found in (generated, real):
        if bool(found) != is_sound:
            print(found, file=sys.stderr)
    assert is_confirmed, f"Running '{name}' by hand contradicts its label."
    return {
        f"generated {generated.verdict}": 1,
        f"real {real.verdict}": 1,
        "neither passed": int(not generated and not real),
        "allclose": int(is_close),
        "pairs": 1,
    }


def _tally(pairs, is_sound, root):
    counts = Counter()
    for name, make in pairs.items():
        if re.search(os.environ.get("BENCH_PAIRS", ""), name):
            counts.update(_verdicts(name, make(), is_sound, root))
    return counts


def _report(title, pairs, root):
    wrong, sound = _tally(pairs.DIFFERING, False, root), _tally(pairs.SOUND, True, root)
    of_wrong = f"Of {wrong['pairs']} differing {title}"
    of_sound = f"Of {sound['pairs']} sound {title}"
    rows = [
        (f"{of_wrong}, passed on generated inputs", wrong["generated passed"], wrong["pairs"] // 8),
        (f"{of_wrong}, passed on real inputs", wrong["real passed"], wrong["pairs"] // 30),
        (f"{of_sound}, failed on generated inputs", sound["generated failed"], 1),
        (f"{of_sound}, passed on neither", sound["neither passed"], sound["pairs"] // 25),
    ]
    for work, number, most in rows:
        report_limit(work, number, most, "pairs")
    print(f"| {of_wrong}, passed by `numpy.allclose` | {wrong['allclose']} pairs | | | | |")
    failed = sound["pairs"] - sound["allclose"]
    print(f"| {of_sound}, failed by `numpy.allclose` | {failed} pairs | | | | |", flush=True)


def _report_retrains():
    """One recipe and 21 seeds, on data in which one row in 17 is fraud."""
    random = np.random.RandomState(0)
    x = kit.floats(random.normal(size=(3000, 8)))
    y = (x[:, 0] + x[:, 1] * x[:, 2] / 2 + random.normal(0, 0.4, 3000) > 1.85).astype(int)
    model = kit.chain((8,), [kit.L.Dense(16, "relu"), kit.L.Dense(1, "sigmoid")])
    model.compile(keras.optimizers.SGD(0.5), "binary_crossentropy", steps_per_execution=20)
    models = []
    for seed in range(_RETRAINS + 1):
        keras.utils.set_random_seed(seed)
        models.append(keras.models.clone_model(model))
        for layer in models[-1].layers:
            layer.kernel.assign(keras.initializers.GlorotUniform(seed)(layer.kernel.shape))
        model.set_weights(models[-1].get_weights())
        model.fit(x[:2000], y[:2000], batch_size=100, epochs=15, verbose=0)
        models[-1].set_weights(model.get_weights())
    holdout = {"inputs": x[2000:], "labels": y[2000:]}
    refused = [new for new in models[1:] if not tfe.compare_outputs(models[0], new, **holdout)]
    report_limit(f"Of {_RETRAINS} honest retrains, not passed by labels", len(refused), 2, "models")


def run(root):
    _report("pairs", tuned, root)
    _report("held-out pairs", held_out, root)
    _report_retrains()
