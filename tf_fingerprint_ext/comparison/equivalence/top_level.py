"""The top-level graph, which Serving runs for any model and Python for a TF1 model."""

from collections.abc import Hashable
from functools import partial

from tf_fingerprint_ext.comparison.equivalence import resources
from tf_fingerprint_ext.comparison.equivalence.evaluation import (
    EntryPoint,
    Evaluator,
    Feeds,
    given,
    trait,
)
from tf_fingerprint_ext.comparison.equivalence.operators import CHECKPOINT, Evaluated, Operators
from tf_fingerprint_ext.comparison.equivalence.resources import Runtime
from tf_fingerprint_ext.comparison.equivalence.steps import CALL, Plan
from tf_fingerprint_ext.comparison.equivalence.terms import (
    After,
    Operand,
    Shape,
    Traits,
    UnprovableError,
    edges,
    join,
)
from tf_fingerprint_ext.comparison.equivalence.trampoline import run
from tf_fingerprint_ext.formats import saved_model, wire
from tf_fingerprint_ext.formats.saved_model import INIT_SIGNATURE
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import rules, signatures
from tf_fingerprint_ext.scheme.encoding import encode
from tf_fingerprint_ext.scheme.graph import Node
from tf_fingerprint_ext.text import quoted

_LAST_PRODUCER_WITH_LOOSE_SCALARS = 21
_OPTIONAL_INPUTS = (b"Const", b"PlaceholderWithDefault")  # A session may leave these unfed.


class TopLevel:
    def __init__(self, operators: Operators, loader: Runtime) -> None:
        self._operators, self._loader = operators, loader
        self._source, self._terms = operators.source, operators.terms
        self._meta, self._main = self._source.form.meta, self._source.form.code.main

    def stages(self) -> list[EntryPoint]:
        meta, saver = self._meta, self._meta.saver_def
        assets = {
            self._edge(asset.tensor_info.name): self._source.asset(self._terms, asset.filename)
            for asset in saved_model.asset_files(meta)
            if self._has(asset.tensor_info.name)
        }
        stages = []
        if self._has(saver.restore_op_name) and self._has(saver.filename_tensor_name):
            feeds = dict(assets) if self._loader is Runtime.SERVING else {}
            path = self._terms.pure(self._terms.operation(CHECKPOINT))
            feeds[self._edge(saver.filename_tensor_name)] = Operand(path, shape=())
            stages.append(self._entry(feeds, [], [self._edge(saver.restore_op_name)[0]]))
        elif saved_model.variables(meta, b"variables"):
            raise UnprovableError("has variables but no restore op")
        return [*stages, self._entry(assets, [], self._init_ops())]

    def _init_ops(self) -> list[Node]:
        signature = wire.as_map(self._meta.signature_def).get(INIT_SIGNATURE)
        if signature is not None:
            output = wire.as_map(signature.outputs).get(INIT_SIGNATURE)
            if output is None:
                raise UnprovableError("has an init signature that names no op")
            return [self._edge(output.name)[0]]
        for key in rules.INIT_COLLECTIONS:
            if names := saved_model.collection(self._meta, key).node_list.value:
                return [self._edge(name)[0] for name in names]
        return self._main.initializers if self._loader is Runtime.PYTHON else []

    def signatures(self) -> dict[bytes, EntryPoint]:
        found = signatures.callable_signatures(self._meta)
        return {key: self._signature(signature) for key, signature in found.items()}

    def _signature(self, signature: view.SignatureDef) -> EntryPoint:
        feeds: dict[tuple[Node, int], Operand] = {}
        interface, optional = list(self._protocol(signature)), []
        for name, info in wire.as_map(signature.inputs).items():
            values = []
            for i, tensor in enumerate(saved_model.tensor_names(info)):
                edge, is_dense = self._edge(tensor), info.HasField("name")
                shapes = [self._accepted(edge), _declared(info) if is_dense else None]
                part = name if is_dense else b"%b:%d" % (name, i)
                value = given(self._terms, part, info.dtype, shapes)
                values.append(value.term.operation)
                if edge in feeds:
                    either = self._terms.operation(b"<tensor with two input names>")
                    value = Operand(self._terms.pure(either, edges([feeds[edge], value])))
                feeds[edge] = value
                if edge[0].op in _OPTIONAL_INPUTS and self._loader is Runtime.SERVING:
                    optional.append(edge)
                    interface.append(trait("default of the input", part, True))
            interface.append(trait("input", name, (_encoding(info), *values)))
        fetches, targets = [], []
        for name, info in wire.as_map(signature.outputs).items():
            tensors = saved_model.tensor_names(info)
            # A name without a colon runs an op. Only Serving also returns its output.
            is_op = [b":" not in tensor for tensor in tensors]
            for tensor, runs_op in zip(tensors, is_op, strict=True):
                edge = self._edge(tensor)
                if runs_op and edge[0].op == b"NoOp":
                    targets.append(edge[0])
                else:
                    fetches.append(edge)
            described = _encoding(info), info.dtype, any(is_op)
            interface.append(trait("output", name, described))
        entry = self._entry(feeds, fetches, targets)
        defaults = [
            self._entry({e: value for e, value in feeds.items() if e != edge}, [edge], [])
            for edge in optional
        ]
        by_position = int(self._loader is Runtime.PYTHON and len(feeds) == 1)
        plans = [plan for each in (entry, *defaults) for plan in each.plans]
        follow = partial(self._with_defaults, entry, defaults)
        return EntryPoint(plans, follow, tuple(interface), by_position)

    def _with_defaults(
        self, entry: EntryPoint, defaults: list[EntryPoint], evaluator: Evaluator
    ) -> Evaluated:
        """Each default is compared as one more result."""
        outcome, operation = entry.follow(evaluator), self._terms.operation(b"<default>")
        found = (default.follow(evaluator).values for default in defaults)
        terms = [self._terms.close(operation, values, None, ()) for values in found]
        return outcome._replace(values=[*outcome.values, *map(Operand, terms)])

    def _protocol(self, signature: view.SignatureDef) -> Traits:
        if self._loader is Runtime.PYTHON:
            return ()
        defaults = [
            trait("default for", name, self._source.literal(self._terms, tensor).term.operation)
            for name, tensor in wire.as_map(signature.defaults).items()
        ]
        return (
            b"the method name",
            wire.rest(signature, "inputs", "outputs", "defaults"),
        ), *defaults

    def _accepted(self, edge: tuple[Node, int]) -> Shape:
        meaning = self._source.steps.meaning(edge[0])
        if not (meaning.op.startswith(b"Placeholder") and b"shape" in meaning.attributes):
            return meaning.shapes[edge[1]] if edge[1] < len(meaning.shapes) else None
        shape = saved_model.dims(meaning.attributes[b"shape"].shape)
        is_old = self._meta.graph_def.versions.producer <= _LAST_PRODUCER_WITH_LOOSE_SCALARS
        return None if is_old and shape == () else shape

    def _entry(
        self, feeds: Feeds, fetches: list[tuple[Node, int]], targets: list[Node]
    ) -> EntryPoint:
        roots = [edge[0] for edge in fetches if edge not in feeds] + targets
        plan = self._source.steps.plan(None, roots, feeds)
        return EntryPoint([plan], partial(self._follow, plan, feeds, fetches, targets))

    def _follow(
        self,
        plan: Plan,
        feeds: Feeds,
        fetches: list[tuple[Node, int]],
        targets: list[Node],
        evaluator: Evaluator,
    ) -> Evaluated:
        known: dict[Node, Evaluated] = {}
        run(evaluator.graph(plan, known, feeds, None, evaluator.frame))
        nodes = {edge[0] for edge in fetches if edge not in feeds}
        calls = [node for node in nodes if self._source.steps.meaning(node).op == CALL]
        # Asking for any output of a call runs all of it.
        runs = {
            n: self._operators.all_done(known[n].values, known[n].done) for n in calls + targets
        }
        values = []
        for edge in fetches:
            value = resources.dereferenced(feeds.get(edge) or known[edge[0]].output(edge[1]))
            value = value._replace(after=join(value.after, runs.get(edge[0])))
            is_separate = len(nodes) > 1 and self._loader is Runtime.SERVING
            values.append(self._with_own_effects(value) if is_separate else value)
        done: After = None
        for target in targets:
            done = join(done, runs[target])
        return Evaluated(done, values)

    def _with_own_effects(self, value: Operand) -> Operand:
        """A client may ask for one output alone, so it matters which one an effect hangs on."""
        if all(term.is_pure for term in self._terms.flatten(value.after)):
            return value
        return Operand(self._terms.close(self._terms.operation(b"<output>"), [value], None, ()))

    def _has(self, tensor: bytes) -> bool:
        return saved_model.split_tensor_name(tensor)[0] in self._main.nodes

    def _edge(self, tensor: bytes) -> tuple[Node, int]:
        node, port = self._main.edge(tensor)
        if not (port.isdigit() and len(port) < 10):
            raise UnprovableError(f"names the tensor {quoted(tensor)}, which is not in it")
        return node, int(port)


def _declared(info: view.TensorInfo) -> Shape:
    return saved_model.dims(info.tensor_shape) if info.HasField("tensor_shape") else None


def _encoding(info: view.TensorInfo) -> Hashable:
    return None if info.HasField("name") else encode(signatures.describe_tensor(info))
