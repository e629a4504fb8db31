"""Which folders are KerasHub presets, and what their pins cover. These rules are frozen too."""

import re
from collections.abc import Collection
from typing import Any

from tf_fingerprint_ext.formats import layout
from tf_fingerprint_ext.scheme.encoding import digest

TASK, TASK_WEIGHTS = "task.json", "task.weights.h5"
# A model with several tokenizers has names such as `clip_l_tokenizer.json`.
_CONFIG = re.compile(r"task\.json|.*(tokenizer|preprocessor|converter)\.json", re.DOTALL)
# For these KerasHub finds no class of its own, unless the task's config names one.
_PLAIN_MODELS = (None, "Functional", "Sequential")


def _folded(name: str) -> str:
    """One spelling for all that macOS or Windows takes for the same name."""
    return name.casefold().rstrip(". ")


def spelled(names: Collection[str], wanted: str) -> list[str]:
    return [name for name in names if _folded(name) == wanted]


def is_preset(config: dict[str, Any], names: Collection[str]) -> bool:
    """It goes by what the pin covers, so no edit can turn a preset into a plain folder unseen."""
    return config.get("registered_name") not in _PLAIN_MODELS or bool(spelled(names, TASK))


def covered_configs(names: Collection[str]) -> list[str]:
    at_the_top = (name for name in names if "/" not in name and not layout.is_clutter(name))
    return [name for name in at_the_top if _CONFIG.fullmatch(_folded(name))]


def covered_weights(names: Collection[str]) -> list[str]:
    """KerasHub reads a task's weights only with its config."""
    return spelled(names, TASK_WEIGHTS) if spelled(names, TASK) else []


def task_weights_digest(pin: str) -> bytes:
    return digest("task weights", pin.encode())
