"""Inputs together with the outputs that the old model gave for them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tf_fingerprint_ext.running.arrays import Batch, rows_in
from tf_fingerprint_ext.running.runner import Traits


@dataclass(frozen=True, eq=False)
class Sample:
    """One call."""

    inputs: Batch
    outputs: Batch
    labels: Batch = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return rows_in(self.inputs)


@dataclass(frozen=True, eq=False)
class Recording:
    """The calls of one signature. On the user's data they are made as they are asked for."""

    samples: Iterable[Sample]
    signature: str | None
    traits: Traits
    generated: bool
    aliases: Mapping[str, str] = field(default_factory=dict)
    class_names: Sequence[str] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Probe:
    """Recordings as a file stores them. Their samples are lists, and the main one comes first."""

    recordings: Sequence[Recording]
    pin: str | None  # None for a model in memory.
    libraries: Mapping[str, str]
    path: str = ""  # Of the file that it was read from.
