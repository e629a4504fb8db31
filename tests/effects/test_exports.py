"""The effects of models that TensorFlow exported."""

from pathlib import Path

import pytest
import tensorflow as tf

import tf_fingerprint_ext as tfe
from tests.pairs.kit import X, module, serve, v1_export
from tests.support import cli
from tests.zoo import graphs
from tests.zoo.modules import traced

FILE = "/no/such/folder/file"


def effects(path):
    return {(e["kind"], e["op"]) for e in cli("show", path, "--json").json["effects"]}


def save_v2():
    tf.raw_ops.SaveV2(prefix=FILE, tensor_names=["t"], shape_and_slices=[""], tensors=[1.0])


def first_line(file=FILE):
    return tf.data.TextLineDataset(file).take(1).get_single_element()


REACHES = {
    ("file-write", "WriteFile"): lambda: tf.io.write_file(FILE, "text"),
    ("file-write", "PrintV2"): lambda: tf.print("text", output_stream=f"file://{FILE}"),
    ("file-write", "SaveV2"): save_v2,
    ("file-read", "ReadFile"): lambda: tf.print(tf.io.read_file(FILE)),
    ("file-read", "TextLineDataset"): lambda: tf.print(first_line()),
    ("python", "EagerPyFunc"): lambda: tf.py_function(lambda: 0, [], tf.int32),
}


def reach_all(x):
    for reach in REACHES.values():
        reach()
    return x


def in_a_signature(path):
    serve(module(), reach_all, path)


def in_a_branch(path):
    serve(module(), lambda x: tf.cond(tf.reduce_sum(x) > 0, lambda: x, lambda: reach_all(x)), path)


def in_a_loop(path):
    def f(x):
        return tf.while_loop(lambda x: x[0, 0] < 0, lambda x: [reach_all(x)], [x])[0]

    serve(module(), f, path)


def in_a_dataset_function(path):
    serve(
        module(),
        lambda x: tf.data.Dataset.from_tensors(x).map(reach_all).get_single_element(),
        path,
    )


def in_a_function_that_only_python_reaches(path):
    m = module()
    m.hidden = traced(reach_all)
    serve(m, lambda x: x, path)


def in_a_gradient(path):
    serve(module(), tf.custom_gradient(lambda x: (tf.identity(x), lambda dy: reach_all(dy))), path)


def in_the_restore_op(path):
    class Restoring(tf.Module):
        def _serialize_to_tensors(self):
            return {"value": tf.constant(1.0)}

        def _restore_from_tensors(self, tensors):
            reach_all(tensors["value"])

    m = module()
    m.part = Restoring()
    serve(m, lambda x: x, path)


def in_the_init_op(path):
    class Starting(tf.saved_model.experimental.TrackableResource):
        def _create_resource(self):
            return tf.constant(1.0)

        def _initialize(self):
            reach_all(None)

    m = module()
    m.part = Starting()
    serve(m, lambda x: x, path)


@pytest.mark.parametrize(
    "export",
    [
        in_a_signature,
        in_a_branch,
        in_a_loop,
        in_a_dataset_function,
        in_a_function_that_only_python_reaches,
        in_a_gradient,
        in_the_restore_op,
        in_the_init_op,
    ],
)
def test_each_reach_is_found_and_refused(export, tmp_path):
    export(str(tmp_path))
    assert effects(tmp_path) == set(REACHES)
    tfe.write_fingerprint(tmp_path)
    assert cli("verify", tmp_path, "--strict", "--deny", "network").code == 0
    run = cli("verify", tmp_path, "--deny", "all")
    assert run.code == 1
    assert "file-write: WriteFile in node" in run.out + run.err


def with_asset(tmp_path, function):
    (tmp_path / "names.txt").write_text("a\n")
    m = module(path=FILE)
    m.asset = tf.saved_model.Asset(str(tmp_path / "names.txt"))
    serve(m, lambda x: function(m, x), str(tmp_path / "model"))
    return effects(tmp_path / "model")


def in_a_map(m, x):
    rows = tf.data.Dataset.range(1).map(lambda _: tf.io.read_file(m.asset))
    return rows.get_single_element()


def in_memory(m, x):
    return tf.data.Dataset.from_tensors(x).cache().get_single_element()


@pytest.mark.parametrize(
    "function",
    [
        lambda m, x: tf.io.read_file(m.asset),
        lambda m, x: first_line(m.asset),
        lambda m, x: tf.cond(x[0, 0] > 0, lambda: tf.io.read_file(m.asset), lambda: ""),
        in_a_map,
        in_memory,
        lambda m, x: (tf.print(x), x)[1],
    ],
)
def test_reading_an_asset_or_printing_is_no_effect(function, tmp_path):
    assert with_asset(tmp_path, function) == set()


@pytest.mark.parametrize(
    "path",
    [
        lambda m, x: m.asset.asset_path + "/../../../other",
        lambda m, x: tf.strings.regex_replace(m.asset, ".*", FILE),
        lambda m, x: tf.where(x[0, 0] > 0, m.asset, FILE),
        lambda m, x: tf.cond(x[0, 0] > 0, lambda: m.asset.asset_path, lambda: tf.constant(FILE)),
        lambda m, x: tf.as_string(x[0, 0]),
        lambda m, x: m.path,
    ],
)
def test_reading_a_path_that_may_be_no_asset_is_one(path, tmp_path):
    found = with_asset(tmp_path, lambda m, x: tf.io.read_file(path(m, x)))
    assert found == {("file-read", "ReadFile")}


def test_writing_over_an_asset_is_one(tmp_path):
    found = with_asset(tmp_path, lambda m, x: (tf.io.write_file(m.asset, ""), x)[1])
    assert found == {("file-write", "WriteFile")}


def test_every_meta_graph_counts(tmp_path):
    v1_export(str(tmp_path), ("serve", tf.identity), ("eval", lambda x: tf.io.read_file(FILE)))
    assert cli("show", tmp_path, "--json").json["effects"] == [
        {
            "kind": "file-read",
            "op": "ReadFile",
            "where": "node 'ReadFile' of a signature of MetaGraph 'eval'",
        }
    ]


def test_a_tf1_reader_that_nothing_runs_is_none_but_a_writer_is(tmp_path):
    def build(x, path):
        tf.io.write_file(FILE, tf.io.read_file(FILE))
        return x

    graphs.exporter(build)(str(tmp_path))
    assert effects(tmp_path) == {("file-write", "WriteFile")}


def test_a_lambda_in_the_keras_metadata_is_python(keras2, tmp_path):
    x = keras2.Input(X.shape[1:])
    y = tf.nn.relu(keras2.layers.Lambda(lambda h: h * 2, name="double")(x) + tf.sort(x))
    keras2.Model(x, y).save(tmp_path, save_format="tf")
    found = [{"kind": "python", "op": "Lambda", "where": "layer 'double' of the Keras metadata"}]
    assert cli("show", tmp_path, "--json").json["effects"] == found

    metadata = tmp_path / "keras_metadata.pb"
    original = metadata.read_bytes()
    metadata.write_bytes(original.replace(b'"nn.relu"', b'"io.read"'))
    assert effects(tmp_path) == {("python", "Lambda"), ("python", "TFOpLambda")}
    metadata.write_bytes(original.replace(b'"name": "double"', b'"vocabulary":"a"'))
    assert effects(tmp_path) == {("python", "Lambda"), ("file-read", "Lambda")}
    metadata.write_bytes(original[:-3])
    assert effects(tmp_path) == {("python", "unreadable layers")}
    metadata.unlink()
    assert effects(tmp_path) == set()


def test_op_layers_that_only_compute_are_not_python(keras2, tmp_path):
    x = keras2.Input(X.shape[1:])
    y = tf.ensure_shape(x, [None, 2]) + tf.random.normal(tf.shape(x))
    y = tf.clip_by_norm(tf.tensor_scatter_nd_add(y, [[0, 0]], [1.0]), 1.0)
    keras2.Model(x, y).save(tmp_path, save_format="tf")
    assert effects(tmp_path) == set()

    metadata = tmp_path / "keras_metadata.pb"
    metadata.write_bytes(metadata.read_bytes().replace(b"random.normal", b"io.write_file"))
    assert effects(tmp_path) == {("python", "TFOpLambda")}


@pytest.fixture
def words(tmp_path):
    (tmp_path / "words.txt").write_text("a\nb\n")
    return str(tmp_path / "words.txt")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["model", "model.h5", "model.keras"])
def test_feature_columns_that_name_a_file_read_it(keras2, words, tmp_path, name):
    columns = tf.feature_column
    known = columns.categorical_column_with_vocabulary_file("word", words)
    start = tf.train.Checkpoint(w=tf.Variable(tf.ones((2, 1)))).write(str(tmp_path / "start"))
    key = "w/.ATTRIBUTES/VARIABLE_VALUE"
    layer = keras2.layers.DenseFeatures(
        columns.embedding_column(known, 1, "mean", None, start, key)
    )
    x = {"word": keras2.Input((1,), dtype=tf.string)}
    keras2.Model(x, layer(x)).save(str(tmp_path / name))
    assert effects(tmp_path / name) - {("file-read", "RestoreV2")} == {
        ("file-read", "VocabularyFileCategoricalColumn"),
        ("file-read", "EmbeddingColumn"),
    }


def test_a_vocabulary_that_became_an_asset_counts_only_if_keras_reads_the_file(
    keras2, words, tmp_path
):
    def lookup(name):
        return keras2.layers.StringLookup(vocabulary=words, name=name)

    def saved(name, *layers):
        x = keras2.Input((1, 1), dtype=tf.string)
        keras2.Model(x, [layer(x) for layer in layers]).save(str(tmp_path / name))
        return tmp_path / name

    plain = saved("plain", lookup("first"), keras2.Sequential([lookup("inner")]))
    shared = lookup("shared")  # Keras may build it from the wrapper, under another name.
    assert effects(saved("held", shared, keras2.layers.TimeDistributed(shared))) == {
        ("file-read", "StringLookup")
    }
    assert effects(plain) == set()
    Path(words).unlink()
    assert keras2.models.load_model(plain)(tf.constant([[["b"]]]))[0].numpy().item() == 2

    # Keras builds the model's copy of a layer if it finds no layer of that name.
    metadata = plain / "keras_metadata.pb"
    rest = b'", "trainable": true, "expects_training_arg"'
    metadata.write_bytes(metadata.read_bytes().replace(b"first" + rest, b"other" + rest))
    assert effects(plain) == {("file-read", "StringLookup")}
    with pytest.raises(Exception, match="does not exist"):
        keras2.models.load_model(plain)


def test_the_public_models(real):
    reaching = {}
    for model in sorted(real.glob("*__*")):
        run = cli("show", model, "--json")
        if run.code == 0 and run.json["effects"]:
            reaching[model.name] = {effect["kind"] for effect in run.json["effects"]}
        assert run.code == 0 or model.name == "D3annyC__emmit__model"  # Its weights are missing.
    assert reaching == {"google__yggdrasil-decision-forests__adult-gbdt": {"unknown-op"}}
