"""Configs that only older Keras, or a person, writes: what must count in them."""

import pytest

from tf_fingerprint_ext.scheme.keras_config import canonical, encode_form


def form(model, training=None):
    return encode_form(canonical(model, training).model)


def layer(kind, name, **more):
    return {"class_name": kind, "config": {"name": name}, **more}


def sequential(*layers):
    return {"class_name": "Sequential", "config": {"layers": list(layers)}}


def test_without_an_input_layer_the_first_layer_names_the_input():
    def build(first, middle):
        return sequential(layer("Dense", first), layer("Dense", middle), layer("Dense", "y"))

    assert form(build("age", "a")) == form(build("age", "b")) != form(build("pay", "a"))


def test_sharing_counts_for_a_custom_layer_named_as_a_policy_is():
    shared, apart = layer("Policy", "p", shared_object_id=1), layer("Policy", "p")
    assert form(sequential(shared, dict(shared))) != form(sequential(apart, dict(apart)))


def test_sharing_does_not_count_for_a_policy():
    def build(**more):
        layers = [layer("Dense", name) for name in "ab"]
        for one in layers:
            one["config"]["dtype"] = layer("Policy", "mixed_float16", **more)
        return sequential(*layers)

    assert form(build(shared_object_id=1)) == form(build())


def test_a_loss_may_name_the_second_output_of_a_layer():
    def build(name):
        return form(sequential(layer("Dense", name)), {"loss": {"dense_4_1": "mse"}})

    assert build("dense_4") != build("dense_5") == build("dense_6")


def test_a_feature_space_counts_its_preprocessors():
    names = ("float_normalized", "float_normalized_3", "float_rescaled_3")
    first, rebuilt, other = (
        form(sequential(layer("Normalization", f"{n}_preprocessor"))) for n in names
    )
    assert first == rebuilt != other


@pytest.mark.parametrize("key", ["optimizer", "optimizer_config"])
@pytest.mark.parametrize(
    ("optimizer", "counts"), [("Adam", False), ("Custom>Adam", False), ("Addons>LAMB", True)]
)
def test_a_custom_optimizer_may_match_any_chosen_name(key, optimizer, counts):
    def build(middle, name="m"):
        model = sequential(layer("Dense", "x"), layer("Dense", middle), layer("Dense", "y"))
        model["config"]["name"] = name
        return form(model, {key: layer(optimizer, "o")})

    assert (build("norm") != build("other")) == counts
    assert (build("norm") != build("norm", "other")) == counts
    assert build("dense_1", "sequential") == build("dense_7", "sequential_2")
