"""The gate in front of KerasHub's `from_preset` and `load_lora_weights`."""

import json
import logging
import shutil

import pytest

import tf_fingerprint_ext as tfe
from tests.kinds.test_presets import ADAPTER, ID, PIN, PRESETS, edit
from tests.support import RELEASE, cli, python

hub = pytest.importorskip("keras_hub", exc_type=ImportError)
BACKBONE, TASK = hub.models.Backbone, hub.models.TextClassifier
TOKENIZER, PREPROCESSOR = hub.tokenizers.Tokenizer, hub.models.TextClassifierPreprocessor
CONVERTERS = hub.layers.ImageConverter, hub.layers.AudioConverter
CLASSIFIER, LORA = str(PRESETS / "classifier"), str(PRESETS / "adapter.lora.h5")
WEIGHTS = tfe.compute_fingerprint(PRESETS / "classifier/model.weights.h5").pin


@pytest.fixture
def gate(tmp_path):
    def install(*pins):
        (tmp_path / "list").write_text("\n".join(["tf-fingerprint-approved 1", *pins]))
        return tfe.install(approved=tmp_path / "list")

    return install


@pytest.fixture
def preset(tmp_path):
    return shutil.copytree(CLASSIFIER, tmp_path / "preset")


def pin_of(loaded):
    return getattr(tfe.fingerprint_of(loaded), "pin", None)


@pytest.mark.parametrize(
    ("loader", "name"),
    [(TASK, "sharded"), *((c, "classifier") for c in (BACKBONE, TASK, TOKENIZER, PREPROCESSOR))],
)
def test_an_approved_preset_loads_as_one_model(gate, caplog, loader, name):
    with gate(PIN), caplog.at_level(logging.INFO):
        loaded = loader.from_preset(str(PRESETS / name))
    assert pin_of(loaded) == PIN
    assert caplog.text.count("Accepted") == 1 and "no fingerprint." not in caplog.text


def change(path):
    if path.name == "config.json":
        config = json.loads(path.read_text())
        config["config"]["dropout"] = 0.5
        path.write_text(json.dumps(config))
    elif path.suffix == ".h5":
        shutil.copyfile(path.with_name("model.weights.h5"), path)
    else:
        edit(path)


@pytest.mark.parametrize(
    "name", ["config.json", "task.json", "task.weights.h5", "assets/tokenizer/vocabulary.txt"]
)
def test_every_loader_refuses_an_edit(gate, preset, name):
    change(preset / name)
    with gate(PIN, WEIGHTS), tfe.mode("off"):
        for loader in (BACKBONE, TASK, TOKENIZER, PREPROCESSOR, *CONVERTERS):
            with pytest.raises(tfe.FingerprintMismatchError):
                loader.from_preset(str(preset))


@pytest.mark.parametrize(("entry", "cause"), [(WEIGHTS, "not the expected"), (ID, "only its ID")])
def test_an_entry_for_a_part_does_not_admit_it(entry, cause):
    with tfe.install(approved=[entry]), pytest.raises(tfe.FingerprintMismatchError, match=cause):
        BACKBONE.from_preset(CLASSIFIER)


def test_a_record_without_the_pin_does_not_vouch_for_the_head(preset):
    shutil.copyfile(RELEASE.parent / "1.1/preset_metadata.json", preset / "metadata.json")
    with tfe.install(), tfe.mode("strict"):
        for loader in (BACKBONE, TASK):
            with pytest.raises(tfe.FingerprintMismatchError, match=r"task\.weights\.h5"):
                loader.from_preset(str(preset))


def test_a_head_that_keras_hub_does_not_find_gets_no_fingerprint(gate, preset):
    (preset / "task.weights.h5").rename(preset / "Task.weights.h5")
    with gate(tfe.compute_fingerprint(preset).pin):
        assert pin_of(TASK.from_preset(str(preset))) is None


def test_a_vocabulary_loads_only_from_an_approved_preset(gate, preset):
    edit(preset / "assets/tokenizer/vocabulary.txt")
    with gate(PIN):
        task = TASK.from_preset(CLASSIFIER)
        with pytest.raises(tfe.FingerprintMismatchError, match="not on the approved list"):
            task.preprocessor.load_preset_assets(str(preset))
    assert pin_of(task) == PIN
    with gate(tfe.compute_fingerprint(preset).pin):
        task.preprocessor.load_preset_assets(str(preset))
    assert (pin_of(task), pin_of(task.backbone)) == (None, PIN)


def test_a_vocabulary_outside_the_preset_is_refused(gate, preset, tmp_path):
    config = json.loads((preset / "tokenizer.json").read_text())
    config["config"]["config_file"] = str(tmp_path / "tokenizer.json")
    (preset / "tokenizer.json").write_text(json.dumps(config))
    shutil.copytree(preset / "assets/tokenizer", tmp_path / "tokenizer")
    pin = tfe.compute_fingerprint(preset).pin
    with gate(pin), pytest.raises(tfe.FingerprintError, match="lies outside the preset"):
        TOKENIZER.from_preset(str(preset))


def test_a_part_that_another_preset_fills_loses_its_fingerprint(gate):
    with gate(PIN):
        backbone, tokenizer = BACKBONE.from_preset(CLASSIFIER), TOKENIZER.from_preset(CLASSIFIER)
        TASK.from_preset(CLASSIFIER, backbone=backbone)
        PREPROCESSOR.from_preset(CLASSIFIER, tokenizer=tokenizer)
    assert (pin_of(backbone), pin_of(tokenizer)) == (None, None)


def test_the_weights_pass_only_during_the_load(gate):
    with gate(PIN):
        backbone = BACKBONE.from_preset(CLASSIFIER)
        assert tfe.verify_loaded(backbone)
        with pytest.raises(tfe.FingerprintMismatchError):
            backbone.load_weights(f"{CLASSIFIER}/model.weights.h5")


def test_under_warn_a_damaged_preset_loads_without_a_fingerprint(preset):
    with tfe.install(), tfe.mode("warn"):
        assert pin_of(BACKBONE.from_preset(str(preset))) == PIN
        (preset / "task.weights.h5").write_bytes(b"junk")
        assert pin_of(BACKBONE.from_preset(str(preset))) is None


def test_what_differs_from_the_preset_gets_no_fingerprint(gate):
    with gate(PIN):
        for task in (
            TASK.from_preset(CLASSIFIER, num_classes=3),
            hub.models.MaskedLM.from_preset(CLASSIFIER, preprocessor=None),
            hub.models.MaskedLM.from_preset(CLASSIFIER),
        ):
            assert (pin_of(task), pin_of(task.backbone)) == (None, PIN)
        assert pin_of(BACKBONE.from_preset(CLASSIFIER, load_weights=False)) is None
        assert pin_of(BACKBONE.from_preset(CLASSIFIER, dropout=0.5)) is None


@pytest.mark.parametrize("name", ["mine.json", "../tokenizer.json"])
def test_a_config_outside_the_pin(gate, preset, name):
    shutil.copyfile(preset / "tokenizer.json", preset / name)
    with gate(PIN), pytest.raises(tfe.FingerprintError, match="does not cover the config"):
        TOKENIZER.from_preset(str(preset), config_file=name)
    with tfe.install():
        assert pin_of(TOKENIZER.from_preset(str(preset), name)) is None


@pytest.mark.parametrize("name", ["kaggle://a", "hf://a/b/c/d", "mine"])
def test_a_remote_preset_is_refused(gate, caplog, monkeypatch, preset, name):
    """The handles are malformed, so KerasHub could fetch nothing for them."""
    from keras_hub.src.utils.preset_utils import BUILTIN_PRESETS

    monkeypatch.setitem(BUILTIN_PRESETS, "mine", {"kaggle_handle": "kaggle://a"})
    monkeypatch.chdir(preset.rename(preset.with_name("mine")).parent)
    with gate(PIN), pytest.raises(tfe.FingerprintError, match="Download the preset"):
        BACKBONE.from_preset(name)
    assert f"Refused {name}" in caplog.text


@pytest.mark.parametrize("key", ["model_type", "architecture"])
def test_another_library_s_folder_is_refused(gate, preset, key):
    (preset / "config.json").write_text(json.dumps({key: "bert"}))
    with gate(PIN), pytest.raises(tfe.FingerprintError, match="Transformers or timm"):
        BACKBONE.from_preset(str(preset))


def test_an_adapter_needs_an_entry(gate):
    with gate(PIN):
        task = TASK.from_preset(CLASSIFIER)
        with pytest.raises(tfe.FingerprintMismatchError, match="not on the approved list"):
            task.backbone.load_lora_weights(LORA)
    assert (pin_of(task), pin_of(task.backbone)) == (PIN, PIN)
    with gate(ADAPTER):
        task.backbone.load_lora_weights(LORA)
    assert (pin_of(task), pin_of(task.backbone), task.fingerprint) == (None, None, None)


@pytest.mark.parametrize("mode", ["off", "warn", "on"])
def test_otherwise_an_adapter_loads_and_ends_the_fingerprint(gate, mode):
    with gate(PIN):
        backbone = BACKBONE.from_preset(CLASSIFIER)
    with tfe.install(), tfe.mode(mode):
        backbone.load_lora_weights(LORA)
    assert pin_of(backbone) is None


def test_the_variable_gates_a_script_that_imports_only_keras_hub(tmp_path):
    (tmp_path / "list").write_text("tf-fingerprint-approved 1\n")
    code = """
import sys
from tf_fingerprint_ext.integration import startup
startup.start()
import keras_hub
try:
    keras_hub.tokenizers.Tokenizer.from_preset(sys.argv[1])
except Exception as error:
    print(type(error).__name__)
"""
    output = python(code, CLASSIFIER, TF_FINGERPRINT_APPROVED=str(tmp_path / "list"))
    assert output.split()[-1] == "FingerprintMismatchError"


def test_strict_mode_asks_for_a_record(preset):
    with tfe.install(keras_files=True), tfe.mode("strict"):
        with pytest.raises(tfe.FingerprintMismatchError):
            BACKBONE.from_preset(str(preset))
        assert cli("write", preset).code == 0
        assert pin_of(BACKBONE.from_preset(str(preset))) == PIN


def test_a_new_lock_gates_it_through_a_link(preset, tmp_path):
    assert cli("scan", preset, "--all", "--lock", tmp_path / "lock").code == 0
    (tmp_path / "current").symlink_to(preset)
    with tfe.install(approved=tmp_path / "lock"):
        assert pin_of(TASK.from_preset(str(tmp_path / "current"))) == PIN
        edit(preset / "task.json")
        with pytest.raises(tfe.FingerprintMismatchError):
            TASK.from_preset(str(tmp_path / "current"))


def nudge(backbone, path_end):
    weight = next(w for w in backbone.weights if w.path.endswith(path_end))
    weight.assign(weight + 1)


@pytest.mark.parametrize("trained", ["query/bias", "gamma"])
def test_an_adapter_that_would_drop_trained_weights(tmp_path, trained):
    path = tmp_path / "a.lora.h5"
    with tfe.install():
        backbone = BACKBONE.from_preset(CLASSIFIER)
        backbone.enable_lora(2)
        nudge(backbone, "lora_kernel_b")
        backbone.save_lora_weights(path)
        earlier = path.read_bytes()
        nudge(backbone, "lora_kernel_b")
        nudge(backbone, trained)
        with pytest.raises(tfe.FingerprintMismatchError, match=rf"training of 1 weight.*{trained}"):
            backbone.save_lora_weights(path)
        assert path.read_bytes() == earlier
        with tfe.mode("warn"):
            backbone.save_lora_weights(path)
        assert path.read_bytes() != earlier


def test_an_adapter_that_was_enabled_before_the_hooks(tmp_path):
    backbone = BACKBONE.from_preset(CLASSIFIER)
    backbone.enable_lora(2)
    nudge(backbone, "query/bias")
    with tfe.install(), pytest.raises(tfe.FingerprintMismatchError, match="query/bias"):
        backbone.save_lora_weights(tmp_path / "a.lora.h5")


def test_an_adapter_for_more_layers_than_are_enabled():
    backbone = BACKBONE.from_preset(CLASSIFIER)
    backbone.enable_lora(1, target_layer_names=["query"])
    with tfe.install(), pytest.raises(tfe.FingerprintMismatchError, match="factors for 1 layer"):
        backbone.load_lora_weights(LORA)
