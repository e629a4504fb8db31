"""Each cause of an unstable ID gets a note, and following its remedy ends both."""

import numpy as np
import pytest

import tf_fingerprint_ext as tfe
from tests.scheme.building import graph, model, node, write
from tests.support import cli

# The strings at the end of what JAX 0.10 wrote for `jnp.sin(x)`, with a gap for the source file.
JAX_MODULE = b"ML\xefR\rStableHLO_v1.15.0\0vhlo\0sine_v2\0return_v1\0%bjit(<lambda>)/sin\0main\0"


def notes(path):
    return " ".join(cli("show", path, "--json").json["notes"])


@pytest.mark.parametrize(
    ("source", "noted"),
    [(b"/home/ada/export.py\0", True), (b"<ipython-input-3-0a1b>\0", True), (b"", False)],
)
def test_jax2tf_with_and_without_locations(source, noted, tmp_path):
    write(model(graph(node("y", "XlaCallModule", "x", module=JAX_MODULE % source))), tmp_path)
    assert ("JAX_TRACEBACK_IN_LOCATIONS_LIMIT=0" in notes(tmp_path)) == noted


def test_only_the_assets_that_the_model_does_not_name_are_strays(tmp_path):
    named = [{"filename": name, "tensor_info": {"name": b"x:0"}} for name in (b"a", b"folder")]
    files = {f"assets/{name}": b"1" for name in ("a", "folder/deep/b", "folder2/c")}
    write(model(graph(asset_file_def=named), **files), tmp_path)
    assert "does not name assets/folder2/c, but" in notes(tmp_path)


def test_a_chance_order_of_variables_and_its_remedy(keras2, tmp_path):
    tf = pytest.importorskip("tensorflow")
    variables = [tf.Variable(float(i)) for i in range(4)]
    archive = keras2.export.ExportArchive()
    archive.add_endpoint("serve", lambda x: sum(variables, x), [tf.TensorSpec([])])
    archive.write_out(str(tmp_path / "plain"))
    archive._all_variables = variables[::-1]
    tf.saved_model.save(archive, str(tmp_path / "plain"))
    assert "`tf_fingerprint_ext.install()` before `model.export()`" in notes(tmp_path / "plain")
    tfe.install()
    try:
        archive.write_out(str(tmp_path / "hooked"))
    finally:
        tfe.uninstall()
    assert notes(tmp_path / "hooked") == ""


def test_an_unseeded_random_flip_and_its_remedy(keras2, tmp_path):
    def saved(name, seed):
        flip = keras2.layers.RandomFlip(seed=seed, name="flip")
        keras2.Sequential([keras2.Input((2, 2, 1), name="x"), flip]).save(tmp_path / name)
        return tfe.compute_fingerprint(tmp_path / name).id

    assert saved("a", None) != saved("b", None)
    assert "Give each such layer a `seed`" in notes(tmp_path / "a") + notes(tmp_path / "b")
    assert saved("c", 7) == saved("d", 7)
    assert notes(tmp_path / "c") == ""


def test_slots_that_a_load_built_and_the_remedy(keras2, tmp_path):
    def saved(keras_model, name, **options):
        keras_model.save(tmp_path / name, **options)
        return tfe.compute_fingerprint(tmp_path / name)

    built = keras2.Sequential([keras2.Input((2,), name="x"), keras2.layers.Dense(1)])
    built.compile("adam", "mse")
    built.save(tmp_path / "m.keras")
    loaded = keras2.models.load_model(tmp_path / "m.keras")
    assert saved(built, "built") != saved(loaded, "loaded")
    assert "`include_optimizer=False`" in notes(tmp_path / "loaded")
    bare = saved(loaded, "bare", include_optimizer=False)
    assert bare == saved(built, "bare too", include_optimizer=False)
    built.fit(np.ones((1, 2)), np.ones((1, 1)), verbose=0)
    saved(built, "trained")
    assert [notes(tmp_path / name) for name in ("built", "bare", "trained")] == ["", "", ""]
