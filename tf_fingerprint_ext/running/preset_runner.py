"""Runs the task of a KerasHub preset, of which Keras alone would load only the backbone."""

import json
from pathlib import Path
from typing import Any

from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running.arrays import STRING, Batch, as_array
from tf_fingerprint_ext.running.keras_runner import KerasRunner
from tf_fingerprint_ext.running.runner import Contents, RunError, Runner, Runners, RunOptions
from tf_fingerprint_ext.scheme import preset_pin
from tf_fingerprint_ext.support.optional import library
from tf_fingerprint_ext.text import quoted

_PURPOSE = "Running a KerasHub preset"
_NOT_PREPROCESSED = "The task's preprocessor was not run."


def has_task(path: str) -> bool:
    return (Path(path) / preset_pin.TASK).is_file()


def load(path: str, options: RunOptions) -> Runners:
    library("keras_hub", _PURPOSE)  # It registers its classes.
    keras = library("keras", _PURPOSE)
    name = json.loads((Path(path) / preset_pin.TASK).read_bytes())["registered_name"]
    with keras.utils.custom_object_scope(dict(options.custom_objects)):
        task_class = keras.saving.get_registered_object(name)
        if task_class is None:
            raise RunError(f"has the task {quoted(name)}, which KerasHub does not know")
        return runners_of(task_class.from_preset(path))


def is_task(model: Any) -> bool:
    return hasattr(model, "from_preset") and hasattr(model, "preprocessor")


def runners_of(task: Any) -> Runners:
    """The signature `task` takes tensors. The signature `text` has the tokenizer in front."""
    on_tensors = KerasRunner(task)
    if task.preprocessor is None:
        return {"task": on_tensors}
    if _can_preprocess_text(task.preprocessor):
        return {"task": on_tensors, "text": _TextRunner(task.preprocessor, on_tensors)}
    on_tensors.notes = (_NOT_PREPROCESSED,)
    on_tensors.skips_preprocessing = True
    return {"task": on_tensors}


def _can_preprocess_text(preprocessor: Any) -> bool:
    if getattr(preprocessor, "tokenizer", None) is None:
        return False
    try:
        preprocessor(["a word"])
    except Exception:  # It takes more than text, or needs a library that is not installed.
        return False
    return True


class _TextRunner(Runner):
    def __init__(self, preprocessor: Any, task: KerasRunner) -> None:
        self._preprocessor = preprocessor
        self._task = task
        self.inputs = (TensorSpec("text", STRING, (None,)),)
        self.libraries = task.libraries
        self.traits = task.traits

    def call(self, batch: Batch) -> Batch:
        features = self._preprocessor([text.decode() for text in batch["text"]])
        if isinstance(features, tuple):  # A language model's preprocessor also makes labels.
            features = features[0]
        return self._task.call({name: as_array(value) for name, value in features.items()})

    def contents(self) -> Contents:
        words = self._preprocessor.tokenizer.get_vocabulary()
        return Contents(vocabulary={(word.encode(), index) for index, word in enumerate(words)})
