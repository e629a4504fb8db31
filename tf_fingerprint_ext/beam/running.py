"""Runs a scan as a pipeline, and brings its findings back in the order of a local scan."""

import base64
import contextlib
import os
import pickle
import shlex
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions

from tf_fingerprint_ext.beam.transforms import Inventory, Numbered
from tf_fingerprint_ext.errors import FingerprintError, UsageError
from tf_fingerprint_ext.inventory import opening
from tf_fingerprint_ext.inventory.results import Finding
from tf_fingerprint_ext.inventory.scanning import Options
from tf_fingerprint_ext.kinds.locating import tree_for
from tf_fingerprint_ext.storage.archives import has_archive_name
from tf_fingerprint_ext.storage.paths import PathLike, scheme_of
from tf_fingerprint_ext.storage.tree import Tree
from tf_fingerprint_ext.text import printable, quoted

# Beam's own default downloads a runner from the internet and starts it.
_DEFAULT_RUNNER = "--runner=FnApiRunner"
_EXTRAS = {"s3": "aws", "gs": "gcp", "azfs": "azure"}  # Beam has clients of its own.


def survey_on_beam(root: PathLike, options: Options, flags: str) -> list[Finding]:
    """As `survey`. `flags` are Beam's pipeline options, as a shell would be given them."""
    pipeline_options = _parse(flags)
    tree = tree_for(root)
    if not has_archive_name(tree.address) or tree.entry("") is None:
        opening.tasks_from(tree, options.selection)  # A wrong root should not start a cluster.
    try:
        # Standard output is for the results alone.
        with contextlib.redirect_stdout(sys.stderr), _results_file(pipeline_options) as file:
            steps = _run(tree, options, pipeline_options, file)
    except Exception as error:  # Runners have errors of their own, with no common base.
        reason = (str(error).strip().splitlines() or [type(error).__name__])[-1].rstrip(".")
        scheme = scheme_of(pipeline_options.get_all_options().get("temp_location") or "")
        extra = _EXTRAS.get(scheme)
        raise FingerprintError(
            f"The Beam pipeline failed: {printable(reason)}. This says nothing about the models. "
            "Check the pipeline options, and that the workers have tf_fingerprint_ext."
            + (f" A --temp_location on {scheme}:// needs apache-beam[{extra}]." if extra else "")
        ) from error
    return in_order(steps)


def in_order(steps: list[Numbered]) -> list[Finding]:
    """Refuses results with a gap, which would let a model pass unchecked."""
    by_number = {step.number: step for step in steps}
    last = len(by_number) - 1
    if last < 0 or by_number.keys() != set(range(last + 1)) or not by_number[last].is_last:
        raise FingerprintError(
            "Not all results came back from the Beam pipeline. Give it a --temp_location that the "
            "workers can write and this machine can read."
        )
    return [finding for number in range(last) for finding in by_number[number].findings]


def _parse(flags: str) -> Any:
    try:
        options = PipelineOptions([_DEFAULT_RUNNER, *shlex.split(flags)])
        options.get_all_options()
    except (ValueError, SystemExit) as error:  # Beam's parser prints its reason, and exits.
        raise UsageError(
            f"--beam is {quoted(flags)}, which Beam cannot parse. Give pipeline options such as "
            "--beam='--runner=FnApiRunner --direct_num_workers=2'."
        ) from error
    return options


@contextlib.contextmanager
def _results_file(pipeline_options: Any) -> Iterator[str]:
    """A new name that the workers can write to."""
    name = f"tf-fingerprint-{os.urandom(8).hex()}"
    shared = pipeline_options.get_all_options().get("temp_location")
    if not shared:
        with tempfile.TemporaryDirectory(prefix="tf-fingerprint-") as folder:
            yield os.path.join(folder, name)
        return
    FileSystems.set_options(pipeline_options)
    file = FileSystems.join(shared, name)
    try:
        yield file
    finally:
        with contextlib.suppress(OSError):
            FileSystems.delete([file])


def _run(root: Tree, options: Options, pipeline_options: Any, file: str) -> list[Numbered]:
    with beam.Pipeline(options=pipeline_options) as pipeline:
        lines = pipeline | beam.Create([root]) | Inventory(options) | beam.Map(_encode)
        lines | beam.io.WriteToText(file, num_shards=1, shard_name_template="")
    if not FileSystems.exists(file):
        return []
    with FileSystems.open(file) as results:
        return [pickle.loads(base64.b64decode(line)) for line in results.read().splitlines()]


def _encode(step: Numbered) -> str:
    return base64.b64encode(pickle.dumps(step)).decode()
