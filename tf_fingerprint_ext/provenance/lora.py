"""Matches a kernel that has a LoRA adapter with the same kernel after the adapter was merged.

An export, a checkpoint and a frozen graph keep `base`, `a` and `b` apart. A Keras file and a TFLite
file hold `base + scale * a @ b`. The scale, alpha over rank, is a constant of the code.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tf_fingerprint_ext.formats import dtypes
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.provenance import tensors
from tf_fingerprint_ext.provenance.bounds import ARITHMETIC_ERROR
from tf_fingerprint_ext.provenance.budget import Budget

_BASE = re.compile(r"_?kernel|_?embeddings")
_A = re.compile(r"lora_(kernel|embeddings)_a")
_B = re.compile(r"lora_(kernel|embeddings)_b")
# A frozen graph names a weight for its layer and for the op that reads it.
_FROZEN_WEIGHT = re.compile(rb"(?P<layer>.+)/[^/]+/ReadVariableOp/resource")
_USUAL_ALPHAS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
_SMALLEST_SCALE = 2**-10  # With a scale of zero, the base alone would match.


class Adapter(NamedTuple):
    """The keys of its three tensors."""

    base: bytes
    a: bytes
    b: bytes


class _Parts(NamedTuple):
    base: Array
    update: Array  # a @ b


def find_adapters(model: Model) -> list[Adapter]:
    """Those that names and shapes suggest. Their values decide later."""
    keys = [
        key
        for key in model.computes_with()
        if len(model.tensors[key].shape) > 1 and tensors.is_float(model, key)
    ]
    suggested = itertools.chain(_named_adapters(model, keys), _frozen_adapters(keys))
    return [adapter for adapter in suggested if _shapes_fit(model, adapter)]


def _named_adapters(model: Model, keys: list[bytes]) -> Iterator[Adapter]:
    """`query/lora_kernel_a` lacks the names of the outer layers, but is stored after its base."""
    names = model.tensor_names()
    latest_base: dict[str, bytes] = {}
    latest_a: dict[str, bytes] = {}
    for key in sorted(keys, key=_with_padded_numbers):
        path, _, weight = names.get(key, "").rpartition("/")
        layer = path.rpartition("/")[2]
        if _BASE.fullmatch(weight):
            latest_base[layer] = key
        elif _A.fullmatch(weight):
            latest_a[layer] = key
        elif _B.fullmatch(weight) and layer in latest_base and layer in latest_a:
            yield Adapter(latest_base[layer], latest_a[layer], key)


def _with_padded_numbers(key: bytes) -> bytes:
    return re.sub(rb"[0-9]+", lambda number: number[0].zfill(10), key)


def _frozen_adapters(keys: list[bytes]) -> Iterator[Adapter]:
    """Each order of the matrices of a layer that has three."""
    layers: dict[bytes, list[bytes]] = defaultdict(list)
    for key in keys:
        if name := _FROZEN_WEIGHT.fullmatch(key):
            layers[name["layer"]].append(key)
    for matrices in layers.values():
        if len(matrices) == 3:
            for order in itertools.permutations(matrices):
                yield Adapter(*order)


def _shapes_fit(model: Model, adapter: Adapter) -> bool:
    base, a, b = (model.tensors[key].shape for key in adapter)
    return a[:-1] == base[:-1] and b == (a[-1], base[-1])


def merged_pairs(
    unmerged: Model, adapters: list[Adapter], merged: Model, keys: Iterable[bytes], budget: Budget
) -> Iterator[tuple[Adapter, bytes]]:
    """Each adapter of `unmerged`, with each of the keys under which `merged` holds its sum."""
    if not adapters:
        return
    tensors.check_expansion(unmerged, set(itertools.chain.from_iterable(adapters)))
    first_rows: dict[tuple[int, ...], dict[Adapter, _Parts]] = defaultdict(dict)
    for adapter in adapters:
        base, update = _read(unmerged, adapter, budget)
        first_rows[base.shape][adapter] = _Parts(_first_row(base), _first_row(update))
    wanted = [
        key
        for key in keys
        if tensors.is_float(merged, key) and merged.tensors[key].shape in first_rows
    ]
    tensors.check_expansion(merged, wanted)
    for key in wanted:
        kernel = tensors.read(merged, key)
        rounding, _ = tensors.FLOAT_ERRORS[dtypes.name(merged.tensors[key].dtype)]
        error = (ARITHMETIC_ERROR + 2 * rounding) * float(np.abs(kernel).max())
        for adapter, first_row in first_rows[kernel.shape].items():
            budget.spend(kernel.shape[-1])
            if not _is_sum(_first_row(kernel), first_row, error):
                continue
            if _is_sum(kernel, _read(unmerged, adapter, budget), error):
                yield adapter, key


def usual_merges(model: Model, adapter: Adapter, budget: Budget) -> Iterator[Array]:
    """The merged kernel at each usual scale, for a conversion, where it cannot be solved for."""
    base, update = _read(model, adapter, budget)
    rank = model.tensors[adapter.b].shape[0]
    for scale in dict.fromkeys([1.0, 2.0, *(alpha / rank for alpha in _USUAL_ALPHAS)]):
        budget.spend(base.size)
        yield base + scale * update


def _read(model: Model, adapter: Adapter, budget: Budget) -> _Parts:
    base, a, b = (tensors.read(model, key) for key in adapter)
    budget.spend(base.size * (1 + len(b) // 64))  # A matrix product is quick for its size.
    return _Parts(base, a @ b)


def _first_row(kernel: Array) -> Array:
    return np.array(kernel.flat[: kernel.shape[-1]])


def _is_sum(kernel: Array, parts: _Parts, error: float) -> bool:
    """Solves for the scale by least squares, and then compares every value."""
    change = kernel - parts.base
    squares = np.sum(np.square(parts.update, dtype=np.float64))
    scale = 1.0
    if squares > 0:
        scale = float(np.sum(change * parts.update, dtype=np.float64) / squares)
    remainder = change - max(scale, _SMALLEST_SCALE) * parts.update
    return bool(np.isfinite(error) and np.abs(remainder).max() <= error)
