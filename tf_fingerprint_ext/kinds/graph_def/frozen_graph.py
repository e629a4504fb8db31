"""Reads a frozen graph."""

from collections.abc import Iterator
from dataclasses import dataclass

from tf_fingerprint_ext.effects.graph_effects import find_effects, find_outside_reads
from tf_fingerprint_ext.errors import ProblemError, problems_raised
from tf_fingerprint_ext.formats import graph_bytes
from tf_fingerprint_ext.graph import ops
from tf_fingerprint_ext.kinds import damage
from tf_fingerprint_ext.kinds.graph_def import node_facts
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.models.summary import Summary
from tf_fingerprint_ext.scheme import rules
from tf_fingerprint_ext.scheme.bare_graph import BareGraph, identify_graph
from tf_fingerprint_ext.storage.snapshot import Snapshot
from tf_fingerprint_ext.support import limits


@dataclass(frozen=True, eq=False, kw_only=True)
class FrozenGraph(Model):
    is_conversion = True
    graph: BareGraph

    def values(self, key: bytes) -> Iterator[bytes]:
        yield self.graph.constants[key].data

    def summary(self) -> Summary:
        form = self.graph.form
        return Summary(
            super().summary().parameters,
            "tensorflow",
            inputs=node_facts.inputs(form),
            outputs=node_facts.outputs(form),
        )

    def details(self) -> Iterator[str]:
        return node_facts.lines(self.graph.form)

    def biases(self) -> dict[bytes, bytes]:
        return node_facts.biases(self.graph)

    def effects(self) -> list[Effect]:
        with problems_raised(self.place.path, self.place.name):
            return find_effects([self.graph.form])

    def outside_reads(self, by_keras: bool = True) -> list[Effect]:
        with problems_raised(self.place.path, self.place.name):
            return find_outside_reads([self.graph.form])

    def notes(self) -> list[str]:
        found, notes = {node.op for node in self.graph.form.code.nodes()}, []
        if found & ops.VARIABLES:
            notes.append(
                "The graph has variables, so it is not frozen. The ID does not cover the "
                "checkpoint that holds their values."
            )
        if found & rules.PYTHON_CALL_OPS:
            notes.append("The graph calls a py_function. The ID does not cover its body.")
        return notes


def read(place: Place, snapshot: Snapshot) -> FrozenGraph:
    damage.require(snapshot, place.name)
    data, files, problem = damage.read_whole(snapshot, place.name, limits.GRAPH_BYTES)
    if problem:
        raise ProblemError(problem)
    graph = identify_graph(graph_bytes.as_binary(data))
    return FrozenGraph(
        place=place,
        snapshot=snapshot,
        fingerprint=graph.fingerprint,
        files=files,
        tensors={key: constant.tensor for key, constant in graph.constants.items()},
        forms=[graph.form],
        graph=graph,
    )
