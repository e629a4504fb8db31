"""Says what a library failed to load. Its own error seldom does."""

from absl import logging

from tf_fingerprint_ext.kinds.load_advice import load_advice
from tf_fingerprint_ext.kinds.table import kind_of
from tf_fingerprint_ext.memory.checks import CheckedFiles
from tf_fingerprint_ext.models.summary import Summary, TensorSpec
from tf_fingerprint_ext.support.logs import log
from tf_fingerprint_ext.text import count, printable, shape_text, some


def describe_failed_load(files: CheckedFiles) -> None:
    if files.verdict.fingerprint:
        what = f"{printable(files.place.path)} is {kind_of(files.place).title}"
        advice = load_advice(files.model, "Import them first, or pass `custom_objects=`.")
        log(logging.WARNING, f"The load failed. {what}. {_facts(files.model.summary())} {advice}")


def _facts(summary: Summary) -> str:
    facts = []
    if summary.parameters is not None:
        facts.append(f"It has {count(summary.parameters, 'parameter')}.")
    if summary.weights_only:
        facts.append("It holds weights only, so it loads only into a model that your code builds.")
    for title, specs in (("Inputs", summary.inputs), ("Outputs", summary.outputs)):
        if specs:
            facts.append(f"{title}: {some([_spec_text(spec) for spec in specs])}.")
    return printable(" ".join(facts))


def _spec_text(spec: TensorSpec) -> str:
    dims = None if spec.shape is None else [-1 if size is None else size for size in spec.shape]
    return " ".join(filter(None, (spec.name, spec.dtype, "" if dims is None else shape_text(dims))))
