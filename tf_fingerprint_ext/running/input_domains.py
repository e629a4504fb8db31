"""Works out which shapes and values suit each input of two models."""

import bisect
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running.arrays import STRING, Batch, numpy_dtype, spec_text
from tf_fingerprint_ext.running.pairing import pair_inputs
from tf_fingerprint_ext.running.runner import Contents, RunError, Runner, run
from tf_fingerprint_ext.running.targets import Targets

GIVE_INPUTS = "Give real inputs with --inputs"
_CHANNELS = 3


class Sizes(NamedTuple):
    """For the axes whose size a model does not state."""

    length: int = 8
    height: int = 96
    width: int = 96


# A model may have few positions, or need a larger input than most.
_SIZES_TO_TRY = (Sizes(), Sizes(4, 224, 224), Sizes(2, 32, 32), Sizes(128, 256, 256))


@dataclass(frozen=True)
class Domain:
    spec: TensorSpec
    dtype: np.dtype[Any]
    table: int | None  # The size of the table that it indexes.
    calibrated: tuple[float, float] | None
    keys: list[Any]  # Those to try first come first.
    usual_sizes: Sizes

    @property
    def has_rows(self) -> bool:
        return self.spec.shape is None or self.spec.shape[:1] == (None,)

    @property
    def is_free_float(self) -> bool:
        """Whether any number will do."""
        return self.dtype.kind == "f" and not self.table and not self.calibrated

    def row_shape(self, sizes: Sizes | None = None) -> tuple[int, ...]:
        """The shape of one row, or of the whole input if it has no axis for rows."""
        shape = _shape(self.spec, sizes or self.usual_sizes)
        return shape[1:] if self.has_rows else shape


def _shape(spec: TensorSpec, sizes: Sizes) -> tuple[int, ...]:
    """With one row."""
    stated = (None, None) if spec.shape is None else spec.shape
    defaults = [1, *[sizes.length] * len(stated)]
    if len(stated) == 4:
        defaults = [1, sizes.height, sizes.width, _CHANNELS]
    pairs = zip(stated, defaults, strict=False)
    return tuple(default if size is None else size for size, default in pairs)


def find_domains(
    old: Runner, new: Runner | None, contents: Contents, targets: Targets
) -> list[Domain]:
    specs, ranges = _shared_specs(old, new)
    dtypes = {spec.name: _dtype(spec) for spec in specs}
    table_sizes = sorted({table.shape[0] for table in contents.tables} - {0})
    usual = _accepted_sizes(old, specs)
    domains = []
    for spec in specs:
        table = None
        if spec.name not in ranges and _may_be_ids(spec):
            table = _table_size(old, _blank_row(specs, usual), spec, table_sizes)
        keys = [key for key in targets.keys if isinstance(key, bytes) == (spec.dtype == STRING)]
        domains.append(Domain(spec, dtypes[spec.name], table, ranges.get(spec.name), keys, usual))
    return domains


def _blank_row(specs: Sequence[TensorSpec], sizes: Sizes) -> Batch:
    row = {}
    for spec in specs:
        blank = b"" if spec.dtype == STRING else 0
        row[spec.name] = np.full(_shape(spec, sizes), blank, _dtype(spec))
    return row


def _accepted_sizes(runner: Runner, specs: Sequence[TensorSpec]) -> Sizes:
    if any(spec.shape is None or None in spec.shape[1:] for spec in specs):
        for sizes in _SIZES_TO_TRY:
            with contextlib.suppress(RunError):
                run(runner, _blank_row(specs, sizes), is_generated=True)
                return sizes
    return Sizes()


def _dtype(spec: TensorSpec) -> np.dtype[Any]:
    dtype = numpy_dtype(spec.dtype)
    if dtype is None:
        raise RunError(f"takes {spec_text(spec)}, whose dtype cannot be fed")
    return dtype


def _shared_specs(
    old: Runner, new: Runner | None
) -> tuple[Sequence[TensorSpec], Mapping[str, tuple[float, float]]]:
    """The shapes and the calibrated ranges that suit both models, by the old one's names."""
    new_specs = new.inputs if new else None
    specs = old.inputs if old.inputs is not None else new_specs or old.likely_inputs()
    if specs is None:
        raise RunError(f"does not state its inputs. {GIVE_INPUTS}, or `inputs=` in Python")
    if new is None or not new_specs:
        return specs, old.ranges
    partners = pair_inputs(specs, new_specs, old.aliases, new.aliases).names
    by_name = {spec.name: spec for spec in new_specs}
    ranges = dict(old.ranges)
    for name, partner in partners.items():
        if partner in new.ranges:
            new_low, new_high = new.ranges[partner]
            old_low, old_high = ranges.get(name, new.ranges[partner])
            low, high = max(old_low, new_low), min(old_high, new_high)
            if low < high:
                ranges[name] = low, high
    return [
        _narrowed(spec, by_name.get(partners.get(spec.name, ""), spec)) for spec in specs
    ], ranges


def _narrowed(spec: TensorSpec, other: TensorSpec) -> TensorSpec:
    """Takes the sizes that only the other model states."""
    if spec.shape is None:
        return replace(spec, shape=other.shape)
    if other.shape is None or len(spec.shape) != len(other.shape):
        return spec
    sizes = (a or b for a, b in zip(spec.shape[1:], other.shape[1:], strict=True))
    return replace(spec, shape=(*spec.shape[:1], *sizes))


def _may_be_ids(spec: TensorSpec) -> bool:
    """Keras makes an input float unless it is told otherwise, even one for an Embedding."""
    kind, rank = _dtype(spec).kind, len(_shape(spec, Sizes()))
    return kind in "iu" or (kind == "f" and 0 < rank <= 2)


def _table_size(
    runner: Runner, blank_row: Batch, spec: TensorSpec, table_sizes: list[int]
) -> int | None:
    """Asks the model itself: the first id that it refuses is the size of the table."""
    dtype = _dtype(spec)

    def gives_nans(value: int) -> bool:
        batch = blank_row | {spec.name: np.full_like(blank_row[spec.name], value)}
        outputs = run(runner, batch, is_generated=True).values()
        return any(array.dtype.kind == "f" and np.isnan(array).any() for array in outputs)

    def refuses(value: int) -> bool:
        try:  # JAX raises nothing, and looks up a row of NaNs.
            return gives_nans(value) and not gives_nans(1)
        except RunError:
            return True

    sizes = [size for size in table_sizes if dtype.kind == "f" or size <= np.iinfo(dtype).max]
    if not sizes or not refuses(sizes[-1]):
        return None
    size = sizes[bisect.bisect_left(sizes, True, hi=len(sizes) - 1, key=refuses)]
    if not refuses(size - 1):
        return size
    if dtype.kind == "f":
        return None
    return bisect.bisect_left(range(size), True, key=refuses) or None  # The model shifts its ids.
