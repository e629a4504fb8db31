"""Looks for the weights of a conversion in a model that may be its source."""

from collections import defaultdict

import numpy as np

from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.models.model import Model
from tf_fingerprint_ext.provenance import lora, tensors
from tf_fingerprint_ext.provenance.bounds import ARITHMETIC_ERROR, Bounds
from tf_fingerprint_ext.provenance.budget import Budget
from tf_fingerprint_ext.provenance.conversions import Conversion, Kernel
from tf_fingerprint_ext.provenance.folding import GATES, Fit, Folder
from tf_fingerprint_ext.provenance.match import Match
from tf_fingerprint_ext.provenance.normalization import read_normalizations
from tf_fingerprint_ext.provenance.vectors import find_vectors, is_from_table

_VECTORS_IN_A_TENSOR = (*GATES, 6)  # A GRU has two biases for each of its gates.


def compare(conversion: Conversion, candidate: Model) -> Match:
    """The other constants are looked for only if the candidate holds all kernels and biases."""
    return _Tracer(conversion, candidate).match()


class _Tracer:
    """One comparison. Only one of the candidate's kernels is in memory at a time."""

    def __init__(self, conversion: Conversion, candidate: Model) -> None:
        self._conversion = conversion
        self._candidate = candidate
        self._budget = Budget.for_models(conversion.model, candidate)
        self._stored = {tensors.content(candidate, key) for key in candidate.tensors}
        self._keys = tensors.distinct_floats(candidate)
        tensors.check_expansion(candidate, self._keys)
        self._keys_by_size: dict[int, list[bytes]] = defaultdict(list)
        for key in self._keys:
            self._keys_by_size[tensors.size(candidate, key)].append(key)
        self._vectors_by_length: dict[int, Array] = {}
        self._normalizations = read_normalizations(candidate)
        self._folder = Folder(self._vectors, self._normalizations, self._budget)
        self._fits = {kernel.key: Fit.NOTHING for kernel in conversion.kernels}
        # The kernels that a tensor of each size may have become.
        self._kernels_by_size: dict[int, list[Kernel]] = defaultdict(list)
        for kernel in conversion.kernels:
            for gates in GATES:
                self._kernels_by_size[gates * kernel.bounds.size].append(kernel)

    def match(self) -> Match:
        self._fit_unchanged()
        self._fit_converted()
        self._fit_statistics()
        self._fit_position_embeddings()
        self._fit_adapters_of_candidate()
        merged = self._fit_adapters_of_conversion()

        held = 0
        for kernel in self._conversion.kernels:
            if self._fits[kernel.key] is not Fit.NOTHING:
                held += 1
            if self._fits[kernel.key] is Fit.ALL and kernel.bias is not None:
                held += 1
        if held < self._conversion.required:
            return Match(held)
        traced = self._traced_vectors() | (merged & self._conversion.vectors.keys())
        statistics, contradicted = self._trace_statistics(traced)
        return Match(held, 0, frozenset(traced | statistics), frozenset(contradicted))

    def _fit_unchanged(self) -> None:
        for kernel in self._conversion.kernels:
            if not self._is_stored(kernel.key):
                continue
            if kernel.bias_key is None or self._is_stored(kernel.bias_key):
                self._fits[kernel.key] = Fit.ALL
            else:
                self._fits[kernel.key] = Fit.KERNEL

    def _fit_converted(self) -> None:
        for size, keys in self._keys_by_size.items():
            for key in keys:
                if len(self._candidate.tensors[key].shape) < 2:
                    continue
                pending = self._pending(size)
                if not pending:
                    break
                source = tensors.read(self._candidate, key)
                for kernel in pending:
                    self._try(kernel, kernel.bounds, source)

    def _fit_statistics(self) -> None:
        """A `Normalization` over several axes leaves matrices."""
        for layer in self._normalizations:
            for form in layer.variance_forms():
                for kernel in self._pending(form.size):
                    self._try(kernel, kernel.bounds, form)

    def _fit_position_embeddings(self) -> None:
        by_width: dict[int, list[Kernel]] = defaultdict(list)
        for kernel in self._conversion.kernels:
            if self._fits[kernel.key] is Fit.NOTHING and kernel.bias is None:
                by_width[kernel.bounds.low.shape[-1]].append(kernel)
        for key in self._keys:
            shape = self._candidate.tensors[key].shape
            if len(shape) < 2 or shape[-1] not in by_width:
                continue
            table = tensors.read(self._candidate, key)
            for kernel in by_width[shape[-1]]:
                if is_from_table(kernel.bounds, table, self._vectors(shape[-1]), self._budget):
                    self._fits[kernel.key] = Fit.ALL

    def _fit_adapters_of_candidate(self) -> None:
        for adapter in lora.find_adapters(self._candidate):
            size = tensors.size(self._candidate, adapter.base)
            for merged in lora.usual_merges(self._candidate, adapter, self._budget):
                pending = self._pending(size)
                if not pending:
                    break
                for kernel in pending:
                    # The terms of a sum may cancel, so its error goes by the largest value.
                    self._budget.spend(size // 8)
                    error = ARITHMETIC_ERROR * float(np.abs(kernel.bounds.high).max())
                    self._try(kernel, kernel.bounds.widened(error), merged)

    def _fit_adapters_of_conversion(self) -> set[bytes]:
        """Returns the keys of the adapters that the candidate has merged."""
        model = self._conversion.model
        adapters = lora.find_adapters(model)
        merged: set[bytes] = set()
        pairs = lora.merged_pairs(model, adapters, self._candidate, self._keys, self._budget)
        for adapter, _ in pairs:
            merged.update(adapter)
        for kernel in self._conversion.kernels:
            if kernel.key in merged and kernel.bias is None:
                self._fits[kernel.key] = Fit.ALL
        return merged

    def _is_stored(self, key: bytes) -> bool:
        """Whether the candidate has this tensor of the conversion, bit for bit."""
        return tensors.content(self._conversion.model, key) in self._stored

    def _pending(self, size: int) -> list[Kernel]:
        """The kernels that a tensor of this size may have become, and that are not explained."""
        kernels = self._kernels_by_size[size]
        self._budget.spend(10 * len(kernels))
        return [kernel for kernel in kernels if self._fits[kernel.key] is not Fit.ALL]

    def _try(self, kernel: Kernel, bounds: Bounds, source: Array) -> None:
        self._budget.spend()
        fit = self._folder.fit(bounds, kernel.bias, source)
        self._fits[kernel.key] = max(self._fits[kernel.key], fit)

    def _traced_vectors(self) -> set[bytes]:
        vectors = self._conversion.vectors
        traced = {key for key in vectors if self._is_stored(key)}
        for length, keys in _by_length(vectors).items():
            wanted = [vectors[key] for key in keys]
            for index in find_vectors(wanted, self._vectors(length), self._budget):
                traced.add(keys[index])
        return traced

    def _trace_statistics(self, traced: set[bytes]) -> tuple[set[bytes], set[bytes]]:
        """The constants that the candidate's `Normalization` layers explain, and contradict.

        If a statistic is in none of the constants, then those of its length that nothing explains
        are taken for the statistics of other data.
        """
        constants = self._conversion.vectors | self._conversion.scalars
        keys_by_length = _by_length(constants)
        explained: set[bytes] = set()
        suspects: set[bytes] = set()
        for layer in self._normalizations:
            keys = keys_by_length.get(layer.mean.size, [])
            means = {key for key in keys if self._is_any(constants[key], layer.mean_forms(key))}
            variance_forms = layer.variance_forms()
            variances = {key for key in keys if self._is_any(constants[key], variance_forms)}
            for holders in (means, variances):
                explained |= holders
                if not holders:
                    suspects.update(keys)
        return explained, suspects - explained - traced

    def _is_any(self, constant: Bounds, forms: list[Array]) -> bool:
        rows = np.stack(forms).reshape(len(forms), -1)
        self._budget.spend(rows.size)
        return bool(constant.contains(rows).all(axis=-1).any())

    def _vectors(self, length: int) -> Array:
        """The candidate's distinct, finite vectors of one length, as rows."""
        if length not in self._vectors_by_length:
            rows = {}
            for count in _VECTORS_IN_A_TENSOR:
                for key in self._keys_by_size.get(count * length, []):
                    for row in tensors.read(self._candidate, key).reshape(count, length):
                        if np.isfinite(row).all():
                            rows[row.tobytes()] = row
            stacked = np.array(list(rows.values()), np.float64).reshape(-1, length)
            self._vectors_by_length[length] = stacked
        return self._vectors_by_length[length]


def _by_length(vectors: dict[bytes, Bounds]) -> dict[int, list[bytes]]:
    keys: dict[int, list[bytes]] = defaultdict(list)
    for key, bounds in vectors.items():
        keys[bounds.size].append(key)
    return keys
