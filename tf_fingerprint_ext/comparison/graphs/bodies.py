"""Gives each graph and function body the name and the rank that its findings will have."""

import dataclasses
import re

from tf_fingerprint_ext.comparison.graphs.differences import CAUSE, ECHO, PLUMBING
from tf_fingerprint_ext.comparison.graphs.inlining import Inlined
from tf_fingerprint_ext.comparison.graphs.nodes import Body
from tf_fingerprint_ext.graph import ops, walks
from tf_fingerprint_ext.scheme.functions import Function
from tf_fingerprint_ext.scheme.graph import Edge, Node, upstream
from tf_fingerprint_ext.scheme.main_graph import MainGraph
from tf_fingerprint_ext.scheme.object_tree import Object
from tf_fingerprint_ext.scheme.program import Code
from tf_fingerprint_ext.text import printable

_FUNCTION_NAME = re.compile(rb"(?:__inference_|__forward_)?(.+?)(?:_[0-9]+)*", re.DOTALL)
_KERAS2_LAYER = re.compile(r"(.+)_layer_call_(?:fn|and_return_\w+)")


def function_title(function: Function) -> str:
    match = _FUNCTION_NAME.fullmatch(function.name)
    return printable(match[1] if match else function.name)


def function_body(function: Function, holder: Object | None, rank: int) -> Body:
    title = function_title(function)
    layer = _KERAS2_LAYER.fullmatch(title)
    title = str(holder) if holder and not layer else title
    return Body(function.nodes, title, layer[1] if layer else "", lambda _: rank, lambda _: rank)


def _only_restores(main: MainGraph, node: Node) -> bool:
    return node in main.restored and node not in main.served and node not in main.started


def main_body(code: Code) -> Body:
    main = code.main

    def rank(node: Node) -> int:
        if code.tree.order and node.op == b"VarHandleOp":
            return ECHO
        generated = code.tree.order and node.op in ops.GENERATED
        return PLUMBING if generated or _only_restores(main, node) else CAUSE

    def callee_rank(node: Node) -> int:
        return PLUMBING if _only_restores(main, node) else CAUSE

    return Body(main.order, "graph", "", rank, callee_rank)


def inlined_body(body: Body, inlined: Inlined) -> Body:
    def rank(node: Node) -> int:
        origin = inlined.origins[node]
        is_own = origin.label is node.label
        return body.rank(origin) if is_own else body.callee_rank(origin)

    def callee_rank(node: Node) -> int:
        return body.callee_rank(inlined.origins[node])

    return Body(inlined.nodes, body.title, body.layer, rank, callee_rank)


def without_lone_signatures(body: Body, main: MainGraph, paired: list[Edge]) -> Body:
    """Leaves out what serves only a signature that came or went. Inlined, it repeats the others."""
    roots = [node for node, _ in paired] + [n for n in body.nodes if n not in main.served]
    kept = walks.closure(roots, upstream)
    return dataclasses.replace(body, nodes=[node for node in body.nodes if node in kept])
