"""Decides whether a path can only be the one that the loader feeds.

A claim about a tensor holds if the claims about all that can flow into it hold. Whatever is not
understood here fails, and so is reported as an effect.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from tf_fingerprint_ext.effects.op_table import SafePath
from tf_fingerprint_ext.effects.survey import FunctionName, Site, Survey
from tf_fingerprint_ext.formats import dtypes, saved_model
from tf_fingerprint_ext.graph import ops
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view

_SHARD_SUFFIX = re.compile(rb"\.part|_temp(_[0-9a-f]{32})?[/\\]part")
_FIRST_INPUT_OPS = frozenset(
    b"Enter ExpandDims Identity PlaceholderWithDefault Reshape Squeeze StopGradient Switch".split()
)
# These give some of the strings in their first input.
_PICKING_OPS = frozenset(
    b"""EnsureShape GatherV2 ParseExampleV2 Slice StridedSlice TensorListFromTensor
    TensorListGetItem Unpack""".split()
)
_EVERY_INPUT_OPS = frozenset({b"Pack", b"TensorDataset", b"TensorSliceDataset"})
# Their function takes an element of the first input, and then the inputs that follow it.
_MAPPING_OPS = frozenset(
    b"""FilterDataset FlatMapDataset InterleaveDataset MapDataset ParallelInterleaveDatasetV4
    ParallelMapDatasetV2""".split()
)
_HANDLE_MAKERS = {b"Const": b"dtype", b"HostConst": b"dtype", b"ParseTensor": b"out_type"}


class Claim(NamedTuple):
    scope: FunctionName
    tensor: bytes
    path: SafePath


Grounds = list[Claim] | None  # What a claim rests on; None if it fails.


class PathClaims:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey

    def failing(self, claims: Iterable[Claim]) -> set[Claim]:
        """The claims that fail, among these and all that they rest on."""
        resting: dict[Claim, list[Claim]] = {claim: [] for claim in claims}
        pending, failed = list(resting), []
        while pending:
            claim = pending.pop()
            grounds = self._grounds(claim)
            if grounds is None:
                failed.append(claim)
            for ground in grounds or ():
                if ground not in resting:
                    resting[ground] = []
                    pending.append(ground)
                resting[ground].append(claim)
        for claim in failed:  # The list grows.
            failed += resting.pop(claim, ())
        return set(failed)

    def inputs(self, site: Site, indexes: Iterable[int], path: SafePath) -> Grounds:
        """The claims that some inputs of a node are this path."""
        if path is SafePath.SAVED and site.scope is None and self._survey.runs(site.node.name):
            return None  # A Saver that runs unasked would write over the model itself.
        sources, indexes = site.inputs, list(indexes)
        if not all(0 <= i < len(sources) for i in indexes):
            return None
        return [Claim(site.scope, sources[i], path) for i in indexes]

    def _grounds(self, claim: Claim) -> Grounds:
        survey = self._survey
        name, port = saved_model.split_tensor_name(claim.tensor)
        if claim.scope is not None and port.isdigit() and name in survey.arguments(claim.scope):
            return self._argument(claim.scope, survey.arguments(claim.scope)[name], claim.path)
        site = survey.site(claim.scope, name)
        if site is None or site.node.op in survey.functions:
            return None
        if claim.scope is None:
            if claim.path is SafePath.GIVEN and site.node.op == b"Placeholder":
                return []
            if name in survey.exposed:
                return None
            fed = self._is_fed(site, port, claim.path)
            if fed is not None:
                return [] if fed else None
        return self._output(site, port.rpartition(b":")[2], claim.path)

    def _is_fed(self, site: Site, port: bytes, path: SafePath) -> bool | None:
        """Whether a loader feeds this path here at each use. None if no loader feeds the tensor."""
        survey, name = self._survey, site.node.name
        node, main = survey.main.nodes[name], survey.main
        if (name, port) in survey.assets:
            return path is SafePath.ASSET and node not in main.served and node not in main.restored
        is_prefix = path in (SafePath.RESTORED, SafePath.SAVED)
        if (name, port) == saved_model.split_tensor_name(
            survey.meta.saver_def.filename_tensor_name
        ):
            return is_prefix and node not in main.served and node not in main.started
        # A TF1 graph often holds further Savers, which nothing runs. "model" is their stand-in.
        if is_prefix and not survey.runs(name) and self._strings(site) == [b"model"]:
            return True
        return None

    def _strings(self, site: Site) -> list[bytes]:
        if site.node.op != b"Const":
            return []
        tensor = self._survey.attributes(site.node).get(b"value", view.AttrValue()).tensor
        if tensor.dtype != dtypes.STRING or tensor.tensor_content:
            return []
        return tensor.string_val[:] or [b""]

    def _output(self, site: Site, port: bytes, path: SafePath) -> Grounds:
        op = site.node.op
        if op in _FIRST_INPUT_OPS or (op == b"ShardedFilename" and path is SafePath.SAVED):
            return self.inputs(site, [0], path)
        if op in _PICKING_OPS and path is SafePath.GIVEN:
            return self.inputs(site, [0], path)
        if op in _EVERY_INPUT_OPS:
            return self.inputs(site, range(len(site.inputs)), path)
        if op in (b"Select", b"SelectV2"):
            return self.inputs(site, [1, 2], path)
        if op == b"Const":
            strings = self._strings(site)
            if (
                path is SafePath.SUFFIX
                and len(strings) == 1
                and _SHARD_SUFFIX.fullmatch(strings[0])
            ):
                return []
            return [] if path is SafePath.EMPTY and strings == [b""] else None
        if op == b"StringJoin" and path is SafePath.SAVED and len(site.inputs) == 2:
            separator = self._survey.attributes(site.node).get(b"separator", view.AttrValue())
            if separator.s or separator.HasField("placeholder"):
                return None
            return _all_of([self.inputs(site, [0], path), self.inputs(site, [1], SafePath.SUFFIX)])
        if op == b"ReadVariableOp" and path is SafePath.ASSET and site.scope is None:
            return self._asset_variable(site)
        if not (port.isdigit() and len(port) < 10):
            return None
        if op == b"IdentityN":
            return self.inputs(site, [int(port)], path)
        if op in ops.CALLS:
            return self._result(site, b"f", int(port), path)
        return None

    def _result(self, site: Site, key: bytes, index: int, path: SafePath) -> Grounds:
        survey = self._survey
        name = survey.attributes(site.node).get(key, view.AttrValue()).func.name
        if name not in survey.functions or name in survey.called_unseen:
            return None
        tensor = survey.result(name, index)
        return None if tensor is None else [Claim(name, tensor, path)]

    def _argument(self, function: bytes, index: int, path: SafePath) -> Grounds:
        survey = self._survey
        if function in survey.called_unseen:
            return None
        count = len(survey.arguments(function))
        if function in survey.traces:
            bound, objects = (
                survey.traces[function].bound_inputs,
                survey.meta.object_graph_def.nodes,
            )
            at = index - (count - len(bound))
            if at < 0:  # Python's caller passes it.
                is_safe = path is SafePath.GIVEN
            else:
                is_asset = 0 <= bound[at] < len(objects) and objects[bound[at]].HasField("asset")
                is_safe = path is SafePath.ASSET and is_asset
            if not is_safe:
                return None
        callers = survey.callers.get(function, ())
        return _all_of(self._passed(site, index, count, path) for site in callers)

    def _passed(self, site: Site, index: int, count: int, path: SafePath) -> Grounds:
        """What a node passes as one of the `count` arguments of a function that it calls."""
        op = site.node.op
        if op in ops.CALLS or op in self._survey.functions:
            return self.inputs(site, [index], path)
        if op in ops.BRANCHES:
            return self.inputs(site, [index + 1], path)
        if op in ops.LOOPS:
            first = self.inputs(site, [index], path)
            return _all_of([first, self._result(site, b"body", index, path)])
        if op in _MAPPING_OPS:
            captured = self._survey.attributes(site.node).get(b"Targuments", view.AttrValue())
            if captured.HasField("list"):
                return self.inputs(
                    site, [max(0, 1 + index - count + len(captured.list.type))], path
                )
        return None

    def _asset_variable(self, read: Site) -> Grounds:
        """TF2 keeps an asset's path in a variable, which the init op assigns."""
        survey = self._survey
        name = saved_model.split_tensor_name(read.inputs[0])[0] if read.inputs else b""
        if name not in self._private_variables or name in survey.exposed:
            return None
        # With no SaverDef, Python builds a Saver that restores a path from the checkpoint.
        if not survey.meta.HasField("saver_def") and saved_model.variables(
            survey.meta, b"variables"
        ):
            return None
        grounds = []
        for user in self._private_variables[name]:
            if user.node.op == b"AssignVariableOp":
                grounds.append(self.inputs(user, [1], SafePath.ASSET))
            elif user.node.op not in (b"ReadVariableOp", b"VarIsInitializedOp"):
                return None
        return _all_of(grounds) if grounds else None

    @cached_property
    def _private_variables(self) -> dict[bytes, list[Site]]:
        """The top-level variables that can be reached only through their node, with its users."""
        survey, top = self._survey, self._survey.meta.graph_def.node
        shared: Counter[bytes] = Counter()
        names = {}
        for scope, nodes in [(None, top), *((n, f.node_def) for n, f in survey.functions.items())]:
            for node in nodes:
                op = node.op
                if op in (b"_VarHandlesOp", b"_XlaAotOnlyVarHandleOp"):
                    return {}
                if op in _HANDLE_MAKERS and self._may_make_handle(node):
                    return {}
                if op == b"VarHandleOp":
                    name = survey.attributes(node).get(b"shared_name", view.AttrValue()).s
                    # Python's loader takes an empty name for the node's own; C++ does not.
                    aliases = {name, name or node.name}
                    shared.update(aliases)
                    if scope is None:
                        names[node.name] = aliases
        users: dict[bytes, list[Site]] = {}
        for handle, aliases in names.items():
            if all(shared[alias] == 1 for alias in aliases):
                users[handle] = []
        for known in survey.main.nodes.values():
            for source in known.sources:
                found = users.get(saved_model.split_tensor_name(source)[0])
                if found is not None:
                    found.append(Site(None, top[known.position]))
        return users

    def _may_make_handle(self, node: view.NodeDef) -> bool:
        dtype = self._survey.attributes(node).get(_HANDLE_MAKERS[node.op], view.AttrValue())
        return dtype.type in (0, dtypes.RESOURCE, dtypes.VARIANT)


def _all_of(parts: Iterable[Grounds]) -> Grounds:
    claims = []
    for part in parts:
        if part is None:
            return None
        claims += part
    return claims
