"""The functions that load a KerasHub preset or a LoRA adapter, and what we do around each.

Only a list that covers presets can refuse one as a whole. Otherwise a preset that does not pass is
left to the hooks on `load_weights`, which check each file of weights by itself.
"""

import contextlib
import os
import sys
from dataclasses import replace
from functools import partial
from typing import Any

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.fingerprint import HDF5, KERAS, Fingerprint
from tf_fingerprint_ext.formats.lockfile import OLDER_KINDS
from tf_fingerprint_ext.integration import lists_in_force, loader_inputs, loading, tracking
from tf_fingerprint_ext.integration.flag import current_mode
from tf_fingerprint_ext.integration.loader_inputs import LoaderInput
from tf_fingerprint_ext.integration.loading import Loader, guard_load
from tf_fingerprint_ext.integration.memory_checks import Inspection, ModelCheck, end_fingerprints
from tf_fingerprint_ext.integration.patching import Call, Coverage, Hook
from tf_fingerprint_ext.integration.runtime import tolerated
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.scheme import preset_pin
from tf_fingerprint_ext.text import printable
from tf_fingerprint_ext.verification.approved_lists import read_approved
from tf_fingerprint_ext.verification.policy import Policy

_ADAPTER = Loader(HDF5, obeys_strict=False, lock_version=OLDER_KINDS + 1)
_CONVERT_IT = "Load it where no list is in force, call `save_to_preset`, and approve that folder."


def _preset_utils() -> Any:
    return sys.modules["keras_hub.src.utils.preset_utils"]


def _find(call: Call, given: Any, kind: str, or_by_name: bool = False) -> LoaderInput:
    """Raises FingerprintError unless the pin covers all that KerasHub will read."""
    name = loader_inputs.name_of(given)
    # A built-in name wins over a folder, and a remote preset's cache may be partial.
    if name in _preset_utils().BUILTIN_PRESETS or "://" in name or not os.path.isdir(name):
        raise FingerprintError(
            f"KerasHub does not take {printable(name)} for a local folder, and a preset that it "
            "fetches file by file cannot be checked. Download the preset, unpack it if need be, "
            "and give its folder."
        )
    config = call.get("config_file")
    if config is not None and not _is_covered(os.fsdecode(config)):
        raise FingerprintError(
            f"The pin of {printable(name)} does not cover the config {printable(str(config))}. "
            "Keep it at the top of the preset, under a name that ends in tokenizer.json or "
            "preprocessor.json."
        )
    if _is_foreign(name):
        raise FingerprintError(
            f"{printable(name)} is not in KerasHub's own format. A checkpoint of Transformers or "
            f"timm has no ID, and so cannot be on an approved list. {_CONVERT_IT}"
        )
    return loader_inputs.find(name, kind, or_by_name)


def _is_covered(config: str) -> bool:
    return os.path.basename(config) == config and bool(preset_pin.covered_configs([config]))


def _is_foreign(folder: str) -> bool:
    try:
        return "registered_name" not in _preset_utils().load_json(folder)
    except (OSError, ValueError, TypeError, RecursionError):  # The check names the damage.
        return False


class _PresetCheck(ModelCheck):
    """A model gets the fingerprint only if it has the preset's weights and settings."""

    def __init__(self, call: Call) -> None:
        super().__init__()
        self._overrides = call.get("kwargs", {}).keys() - {"dtype"}
        self._loads_weights = call.get("load_weights", True)
        self._backbone: Any = None  # If the load filled one.
        self._task_is_whole = False

    def confirm(self, result: Any, seen: Inspection, policy: Policy) -> None:
        is_task = _is_task(result)
        if not (is_task or _is_backbone(result)) or not self._loads_weights:
            return
        if "backbone" in self._overrides:
            return
        self._backbone = result.backbone if is_task else result
        super().confirm(self._backbone, seen, Policy())  # As `load_weights`, it only warns.
        self.is_whole &= not (self._overrides & {"image_shape"} if is_task else self._overrides)
        with tolerated(True, "The loaded task gets no fingerprint."):
            is_as_stored = is_task and self.is_whole and not self._overrides
            self._task_is_whole = is_as_stored and _has_its_head(result, seen)

    def mark(self, root: object, fingerprint: Fingerprint | None, *others: object) -> None:
        if self._backbone is not None:
            super().mark(self._backbone, fingerprint)
            if root is not self._backbone:
                tracking.mark_loaded(root, fingerprint, is_whole=self._task_is_whole)
        elif not (_is_task(root) or _is_backbone(root) or self._overrides):
            tracking.remember(root, fingerprint)


def _is_task(loaded: object) -> bool:
    return hasattr(type(loaded), "has_task_weights")


def _is_backbone(loaded: object) -> bool:
    return isinstance(loaded, sys.modules["keras_hub.src.models.backbone"].Backbone)


def _has_its_head(task: Any, seen: Inspection) -> bool:
    """KerasHub makes a random head, unless the preset has one for this very class."""
    if not task.has_task_weights():
        return True
    if not {preset_pin.TASK, preset_pin.TASK_WEIGHTS} <= seen.snapshot.listing.keys():
        return False
    config = _preset_utils().load_json(seen.place.tree.address, preset_pin.TASK)
    return _preset_utils().check_config_class(config) is type(task)


def _from_preset(call: Call) -> Any:
    if loading.is_idle():
        return call.run()
    check = _PresetCheck(call)
    loader = Loader(KERAS, reads_presets=True, find=partial(_find, call), in_memory=check)
    source = None
    if not _is_gated():
        passed = _passing(call.path, loader)
        if passed is None:
            return call.run()
        source, seen = passed
        loader = replace(loader, inspect=lambda *_: seen, unvouched=_unvouched(seen))
    # KerasHub loads the preset's weights into a backbone that it is given.
    load = partial(_overwrite, call, call.get("kwargs", {}).get("backbone"))
    result, fingerprint = guard_load(load, call.path, loader, source=source)
    check.mark(result, fingerprint)
    return result


def _is_gated() -> bool:
    try:
        return any(read_approved(text).covers > OLDER_KINDS for text in lists_in_force.in_force())
    except FingerprintError:  # `guard_load` refuses the load, and logs why.
        return True


def _passing(given: Any, loader: Loader) -> tuple[LoaderInput, Inspection] | None:
    """The preset and its check, if it has an ID and nothing stops its load."""
    with contextlib.suppress(Exception):  # The files of weights are still checked.
        lists = tuple(map(read_approved, lists_in_force.in_force()))
        source = loader.find(given, loader.kind, False)
        seen = loader.inspect(source, Policy(lists, strict=current_mode() == "strict"))
        if seen.verdict.fingerprint and not seen.verdict.stops_a_load:
            return source, seen
    return None


def _unvouched(seen: Inspection) -> list[str]:
    """A task's weights, if the entry or the record that admits the preset holds only its ID."""
    found, heads = seen.verdict.fingerprint, preset_pin.covered_weights(seen.snapshot.listing)
    if lists_in_force.in_force():
        return [name for name in heads if name in seen.verdict.unpinned]
    if current_mode() != "strict":
        return []
    record = kind_of(seen.place).read_record(seen.place, seen.snapshot)
    return [] if record and found and record.fingerprint.pin == found.pin else heads


def _overwrite(call: Call, part: Any, path: Any) -> Any:
    end_fingerprints([part])  # First, as a load that fails may have changed it.
    return call.run_on(path)


def _load_adapter(call: Call) -> Any:
    load = partial(_overwrite, call, call.get("self"))
    return guard_load(load, call.path, _ADAPTER)[0] if _is_gated() else load(call.path)


def _load_vocabulary(call: Call) -> Any:
    load = partial(_overwrite, call, call.get("self"))
    if not _is_gated():
        return load(call.path)
    config = call.get("self").config_file
    if os.path.isabs(config):
        raise FingerprintError(
            f"The tokenizer's `config_file` is {printable(config)}, so its vocabulary lies outside "
            "the preset and its pin. Set it to tokenizer.json, and save the preset again."
        )
    if loading.is_nested(KERAS, call.path):
        return load(call.path)
    return guard_load(load, call.path, Loader(KERAS, find=partial(_find, call)))[0]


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
    hook = partial(Hook, required=bool(lists_in_force.in_force()))
    classes = {f"{package}.src.{module}": name for module, name in _CLASSES.items()}
    backbone, tokenizer = f"{package}.src.models.backbone", f"{package}.src.tokenizers.tokenizer"
    return [
        hook(backbone, "Backbone.load_lora_weights", _load_adapter, ("filepath",)),
        hook(tokenizer, "Tokenizer.load_preset_assets", _load_vocabulary, ("preset",)),
        *(
            hook(module, f"{name}.from_preset", _from_preset, ("preset",), Coverage.KERAS_FILES)
            for module, name in classes.items()
            if module in sys.modules or name != "VideoConverter"  # Older versions have none.
        ),
    ]


BY_MODULE = {"keras_hub": _keras_hub}
