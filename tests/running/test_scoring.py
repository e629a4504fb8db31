"""What passes and what does not, on functions of numpy arrays. Nothing here needs TensorFlow."""

import numpy as np
import pytest

from tf_fingerprint_ext import compare_outputs
from tf_fingerprint_ext.errors import UsageError

RANDOM = np.random.RandomState(0)
X = RANDOM.normal(size=(1000, 4)).astype("float32")
CLASSES = X[:, :3].argmax(axis=1)
FRAUD = (X[:, 0] > 1.6).astype(int)


def same(x):
    return x


def masked(mask):
    return lambda x, y: y + np.where(x > -1, np.float32(mask), 0)


HIDING_PLACES = {
    "a mask of -1e9": masked(-1e9),
    "a mask of -1e4": masked(-1e4),
    "a sentinel": lambda x, y: np.where(x[:, :1] == X[7, 0], 999999, y),
    "a sentinel among tiny values": lambda x, y: np.where(x[:, :1] == X[7, 0], 999999, y * 1e-6),
    "a large column": lambda x, y: np.concatenate([x[:, :3] * 1e6, y[:, 3:]], axis=1),
    "a large plane": lambda x, y: np.stack([x * 1e6, x * 1e6, y], axis=1),
}


@pytest.mark.parametrize("name", HIDING_PLACES)
def test_no_large_value_hides_a_difference(name):
    def verdict(change):
        hide = HIDING_PLACES[name]
        return compare_outputs(lambda x: hide(x, x), lambda x: hide(x, change(x)), inputs=X).verdict

    assert verdict(lambda x: x * 1.01) == "failed"
    assert verdict(lambda x: x * 3 / 3) == "passed"


def test_classes_must_agree_unless_they_are_tied_or_a_limit_is_given():
    def near(margin):
        return lambda x: 10 + np.abs(x[:, :1]) + np.array([margin, 0])

    found = compare_outputs(near(3e-4), near(-3e-4), inputs=X)
    assert found.reasons == ("'output_0' agrees in 0% of rows, ties aside, which is less than 90%",)
    assert compare_outputs(near(3e-4), near(-3e-4), inputs=X, tolerance=1e-4)
    assert compare_outputs(near(1e-6), near(-1e-6), inputs=X)


def score(threshold):
    return lambda x: 1 / (1 + np.exp(threshold - x[:, :1]))


def test_a_rare_class_must_agree_too():
    found = compare_outputs(score(1.6), score(2.5), inputs=X, min_agreement=0.9)
    assert found.outputs[0].agreement > 0.95 and "picks class 1" in found.reasons[0]
    assert compare_outputs(score(1.6), score(1.62), inputs=X, min_agreement=0.9)


@pytest.mark.parametrize("labels", [CLASSES, np.eye(3)[CLASSES], CLASSES[:, None] * 1.0])
def test_with_labels_the_better_model_passes(labels):
    def worse(x):
        return x[:, :3] + x[:, 3:] * [0.8, -0.8, 0]

    found = compare_outputs(worse, lambda x: x[:, :3], inputs=X, labels=labels)
    assert found and (found.tolerance, found.max_drop, found.labels[0].new) == (None, 0.02, 1)
    assert [recall.rows for recall in found.labels[0].classes] == np.bincount(CLASSES).tolist()
    assert compare_outputs(lambda x: x[:, :3], worse, inputs=X, labels=labels).verdict == "failed"
    assert not compare_outputs(worse, lambda x: x[:, :3], inputs=X, labels=labels, tolerance=0.1)


@pytest.mark.parametrize("model", [score, lambda threshold: lambda x: x[:, 0] - threshold])
def test_a_model_that_misses_a_rare_class_fails(model):
    found = compare_outputs(model(1.6), model(2.5), inputs=X, labels=FRAUD, max_drop=0.1)
    assert [recall.passed for recall in found.labels[0].classes] == [True, False]
    assert found.reasons[0].startswith(f"the recall of class 1 fell from {FRAUD.sum()} of ")
    assert compare_outputs(model(1.6), model(1.62), inputs=X, labels=FRAUD)


def test_a_quantity_is_judged_by_its_error_in_every_column():
    def off(first, second):
        return lambda x: x[:, :2] * [1e6, 1] + x[:, 2:] * [first, second]

    def result(new):
        return compare_outputs(off(1e5, 0.1), new, inputs=X, labels=X[:, :2] * [1e6, 1])

    assert result(off(0.9e5, 0.1)).labels[0].metric == "mean absolute error"
    assert result(off(1.01e5, 0.1))
    assert "mean absolute error of 'output_0' rose" in result(off(1.1e5, 0.1)).reasons[0]
    assert result(off(1e5, 0.5)).reasons[0].startswith("column 1 of 'output_0' is further")


def test_labels_that_neither_model_matches_settle_nothing():
    found = compare_outputs(same, same, inputs=X[:, :3], labels=np.roll(CLASSES, 1))
    assert found.verdict == "undecided" and "beats a guess" in found.reasons[0]


def test_every_output_needs_a_judge():
    def heads(x):
        return {"a": x[:, :3], "b": x}

    assert compare_outputs(heads, heads, inputs=X, labels={"a": CLASSES}).verdict == "undecided"
    assert compare_outputs(heads, heads, inputs=X, labels={"a": CLASSES}, min_agreement=0.9)


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (CLASSES[:-1], "not as many as the rows"),
        (np.append(CLASSES, 0), "not as many as the rows"),
        (np.where(np.arange(1000) == 5, 77, CLASSES), "row 5, counted from 0, is not a class"),
        (np.where(np.arange(1000) == 5, np.nan, CLASSES), "row 5, counted from 0, is missing"),
        (["secret"] * 1000, "labels are text"),
        (X[:, :2], "does not fit"),
    ],
)
def test_wrong_labels_are_refused_without_their_values(labels, words):
    with pytest.raises(UsageError, match=words) as raised:
        compare_outputs(same, same, inputs=X, labels=labels)
    assert "secret" not in str(raised.value) and "77" not in str(raised.value)


def test_classes_that_are_strings_are_named_by_a_row():
    def names(x):
        return np.where(x[:, 0] > 0, "secret", "hidden")

    found = compare_outputs(names, names, inputs=X, labels=names(X))
    assert found and "class as in row 0" in str(found) and "secret" not in str(found.to_dict())


def test_a_batch_of_one_is_tried():
    found = compare_outputs(same, np.squeeze, inputs=X)
    assert found.reasons == ("'output_0' float32[1, 4] became 'output_0' float32[4]",)


def test_a_function_may_take_names_and_give_json():
    inputs = {"a": X, "b": X * 2}
    assert compare_outputs(
        lambda a, b: a - b, lambda **x: (x["a"] - x["b"]).tolist(), inputs=inputs
    )


@pytest.mark.parametrize("model", [score, lambda threshold: lambda x: x[:, 0] - threshold])
@pytest.mark.parametrize("stray", [-1, 2, 0.5, 7777])
def test_a_stray_label_does_not_turn_classes_into_a_quantity(model, stray):
    labels = np.where(np.arange(1000) == 507, stray, FRAUD)
    with pytest.raises(UsageError, match="row 507, counted from 0, is neither 0 nor 1") as raised:
        compare_outputs(model(1.6), model(2.5), inputs=X, labels=labels)
    assert "7777" not in str(raised.value)
    with pytest.raises(UsageError, match="row 0, counted from 0, is neither 0 nor 1"):
        compare_outputs(model(1.6), model(2.5), inputs=X, labels=1 - 2 * FRAUD)


@pytest.mark.parametrize("labels", [np.round(X[:, 0]), np.maximum(X[:, 0] - 1.8, 0)])
def test_whole_numbers_and_mostly_zeros_are_quantities(labels):
    found = compare_outputs(same, same, inputs=X[:, :1], labels=labels)
    assert found.labels[0].metric == "mean absolute error"


def test_classes_without_rows_are_named():
    found = compare_outputs(score(1.6), score(2.5), inputs=X[FRAUD == 0], labels=FRAUD[FRAUD == 0])
    assert found.verdict == "undecided" and "all of one class" in found.reasons[0]
    found = compare_outputs(same, same, inputs=X[CLASSES != 1, :3], labels=CLASSES[CLASSES != 1])
    assert found and found.notes == ("No rows judge these classes of 'output_0': 1.",)


def test_labels_may_be_numbers_written_as_text():
    assert compare_outputs(same, same, inputs=X[:, :3], labels=CLASSES.astype(str))


def test_a_small_probability_does_not_hide_beside_a_large_one():
    def rare(factor, noise=0.0):
        return lambda x: score(0)(x) * np.float32([1, factor]) + np.float32(noise)

    found = compare_outputs(rare(2e-5), rare(6e-5), inputs=X)
    assert found.verdict == "failed" and "small values in column 1" in found.reasons[0]
    assert compare_outputs(rare(1e-8), rare(1e-8, noise=2e-7), inputs=X)
