"""KerasHub's functions for presets and LoRA adapters, and what we do around each."""

import os
import sys
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.fingerprint import HDF5, KERAS, Fingerprint
from tf_fingerprint_ext.integration import lists_in_force, loader_inputs, loading
from tf_fingerprint_ext.integration.loading import Load, Loader
from tf_fingerprint_ext.integration.patching import Call, Coverage, Hook
from tf_fingerprint_ext.integration.tensorflow_hooks import hooked_save
from tf_fingerprint_ext.memory import adapters, messages, tracking
from tf_fingerprint_ext.memory.baselines import end_fingerprints
from tf_fingerprint_ext.memory.destinations import Destination, Restored
from tf_fingerprint_ext.memory.loaded_objects import NewKerasModel
from tf_fingerprint_ext.scheme import preset_pin
from tf_fingerprint_ext.support.logs import errors_logged
from tf_fingerprint_ext.text import printable
from tf_fingerprint_ext.verification.checking import CheckedFiles

_CONVERT_IT = "Load it where no list is in force, call `save_to_preset`, and approve that folder."


def _preset_utils() -> Any:
    return sys.modules["keras_hub.src.utils.preset_utils"]


def _obstacle(call: Call) -> str:
    """Why the fingerprint would not cover all that KerasHub reads, or "" if it would."""
    name = loader_inputs.name_of(call.path)
    # A built-in name wins over a folder, and a remote preset's cache may be partial.
    if name in _preset_utils().BUILTIN_PRESETS or "://" in name or not os.path.isdir(name):
        return (
            f"KerasHub does not take {printable(name)} for a local folder, and a preset that it "
            "fetches file by file cannot be checked. Download the preset, unpack it if need be, "
            "and give its folder."
        )
    config = call.get("config_file")
    if config is not None and not _is_covered(os.fsdecode(config)):
        return (
            f"The fingerprint of {printable(name)} does not cover the config "
            f"{printable(str(config))}. Keep it at the top of the preset, under a name that ends "
            "in tokenizer.json or preprocessor.json."
        )
    if _is_foreign(name):
        return (
            f"{printable(name)} is not in KerasHub's own format. A checkpoint of Transformers or "
            f"timm has no fingerprint, and so cannot be on an approved list. {_CONVERT_IT}"
        )
    return ""


def _is_covered(config: str) -> bool:
    return os.path.basename(config) == config and bool(preset_pin.covered_configs([config]))


def _is_foreign(folder: str) -> bool:
    try:
        return "registered_name" not in _preset_utils().load_json(folder)
    except (OSError, ValueError, TypeError, RecursionError):  # The check names the damage.
        return False


@dataclass(frozen=True)
class _RestoredPreset(Restored):
    task_is_whole: bool = False  # `is_whole` is about the backbone.


@dataclass(frozen=True)
class _FromPreset(Destination):
    """A model gets the fingerprint only if it has the preset's weights and settings."""

    overrides: frozenset[str]  # The settings that the caller gives in place of the preset's.
    loads_weights: bool

    def _filled_backbone(self, result: Any) -> Any:
        if not self.loads_weights or "backbone" in self.overrides:
            return None
        if _is_task(result):
            return result.backbone
        return result if _is_backbone(result) else None

    def compare(self, result: Any, files: CheckedFiles) -> Restored:
        backbone = self._filled_backbone(result)
        if backbone is None:
            return Restored()
        restored = NewKerasModel(may_be_a_part=bool(self.overrides)).compare(backbone, files)
        if backbone is result:
            return replace(restored, is_whole=restored.is_whole and not self.overrides)
        is_whole = restored.is_whole and "image_shape" not in self.overrides
        task_is_whole = is_whole and not self.overrides and _has_its_head(result, files)
        return _RestoredPreset(restored.baseline, restored.missing, is_whole, task_is_whole)

    def attach(self, result: Any, fingerprint: Fingerprint | None, restored: Restored) -> None:
        if fingerprint is None:  # The hooks on the files of weights have had their say.
            return
        backbone = self._filled_backbone(result)
        if backbone is not None:
            NewKerasModel().attach(backbone, fingerprint, restored)
            if backbone is not result:
                is_whole = isinstance(restored, _RestoredPreset) and restored.task_is_whole
                tracking.mark_loaded(result, fingerprint, is_whole=is_whole)
        elif not (_is_task(result) or _is_backbone(result) or self.overrides):
            tracking.remember(result, fingerprint)


def _is_task(loaded: object) -> bool:
    return hasattr(type(loaded), "has_task_weights")


def _is_backbone(loaded: object) -> bool:
    return isinstance(loaded, sys.modules["keras_hub.src.models.backbone"].Backbone)


def _has_its_head(task: Any, files: CheckedFiles) -> bool:
    """KerasHub makes a random head, unless the preset has one for this very class."""
    if not task.has_task_weights():
        return True
    if not {preset_pin.TASK, preset_pin.TASK_WEIGHTS} <= files.snapshot.listing.keys():
        return False
    config = _preset_utils().load_json(files.place.tree.address, preset_pin.TASK)
    return _preset_utils().check_config_class(config) is type(task)


def _from_preset(call: Call) -> Any:
    if loading.is_idle():
        return call.run()
    arguments = call.get("kwargs", {})
    model = _FromPreset(frozenset(arguments) - {"dtype"}, call.get("load_weights", True))
    # KerasHub loads the preset's weights into a backbone that it is given.
    load = partial(_overwrite, call, arguments.get("backbone"))
    return loading.checked_load(
        Load(load, call.path, Loader(KERAS), model, why_unchecked=_obstacle(call))
    )


def _overwrite(call: Call, part: Any, path: Any) -> Any:
    end_fingerprints([part])  # First, as a load that fails may have changed it.
    return call.run_on(path)


def _enable_lora(call: Call) -> Any:
    result = call.run()
    if not loading.is_idle():
        with errors_logged("`save_lora_weights` may not tell which weights were trained."):
            adapters.note_lora_enabled(call.get("self"))
    return result


def _save_adapter(call: Call) -> Any:
    return hooked_save(call, call.get("self"), by_keras=True, weights_only=True)


@dataclass(frozen=True)
class _AdaptedBackbone(Destination):
    """What `load_lora_weights` fills. It gets no fingerprint, as it is made of two files."""

    backbone: Any

    def compare(self, result: Any, files: CheckedFiles) -> Restored:
        if unused := adapters.unused_layers(self.backbone, files.stored_tensors()):
            return Restored(missing=[messages.unused_factors(files.name, len(unused))])
        return Restored()


def _load_adapter(call: Call) -> Any:
    backbone = call.get("self")
    load = partial(_overwrite, call, backbone)
    return loading.hooked_load(Load(load, call.path, Loader(HDF5), _AdaptedBackbone(backbone)))


def _load_vocabulary(call: Call) -> Any:
    config = call.get("self").config_file
    if os.path.isabs(config) and lists_in_force.in_force():
        raise FingerprintError(
            f"The tokenizer's `config_file` is {printable(config)}, so its vocabulary lies outside "
            "the preset and its fingerprint. Set it to tokenizer.json, and save the preset again."
        )
    load = partial(_overwrite, call, call.get("self"))
    return loading.hooked_load(Load(load, call.path, Loader(KERAS), why_unchecked=_obstacle(call)))


_CLASSES = {
    "models.backbone": "Backbone",
    "models.task": "Task",
    "models.preprocessor": "Preprocessor",
    "tokenizers.tokenizer": "Tokenizer",
    "layers.preprocessing.audio_converter": "AudioConverter",
    "layers.preprocessing.image_converter": "ImageConverter",
    "layers.preprocessing.video_converter": "VideoConverter",
}


def _keras_hub(package: str) -> list[Hook]:
    hook = partial(Hook, coverage=Coverage.KERAS_FILES, required=bool(lists_in_force.in_force()))
    classes = {f"{package}.src.{module}": name for module, name in _CLASSES.items()}
    backbone, tokenizer = f"{package}.src.models.backbone", f"{package}.src.tokenizers.tokenizer"
    return [
        hook(backbone, "Backbone.enable_lora", _enable_lora, ("self",), required=False),
        hook(backbone, "Backbone.save_lora_weights", _save_adapter, ("filepath",), required=False),
        hook(backbone, "Backbone.load_lora_weights", _load_adapter, ("filepath",)),
        hook(tokenizer, "Tokenizer.load_preset_assets", _load_vocabulary, ("preset",)),
        *(
            hook(module, f"{name}.from_preset", _from_preset, ("preset",))
            for module, name in classes.items()
            if module in sys.modules or name != "VideoConverter"  # Older versions have none.
        ),
    ]


BY_MODULE = {"keras_hub": _keras_hub}
