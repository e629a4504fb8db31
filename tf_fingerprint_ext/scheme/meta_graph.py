"""Puts a MetaGraph into canonical form, and makes the three parts that MetaGraphs decide."""

from collections.abc import Iterable

from tf_fingerprint_ext.fingerprint import GraphFingerprint
from tf_fingerprint_ext.formats import saved_model, wire
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view
from tf_fingerprint_ext.scheme import objects
from tf_fingerprint_ext.scheme.checkpoint_map import map_checkpoint
from tf_fingerprint_ext.scheme.encoding import Value, digest
from tf_fingerprint_ext.scheme.functions import Library
from tf_fingerprint_ext.scheme.graph import Symbols
from tf_fingerprint_ext.scheme.main_graph import MainGraph
from tf_fingerprint_ext.scheme.object_tree import ObjectTree
from tf_fingerprint_ext.scheme.program import Code, Describer
from tf_fingerprint_ext.scheme.signatures import describe_signatures


class CanonicalForm:
    """One MetaGraph's digests, with the numbered graphs that `diff` explains them from."""

    @wire.memory_errors()
    def __init__(self, meta: view.MetaGraphDef, stored: view.TrackableObjectGraph | None) -> None:
        library = Library(meta)
        self.meta = meta
        self.code = Code(meta, library, MainGraph(meta, library), ObjectTree(meta.object_graph_def))
        self.checkpoint = map_checkpoint(self.code.tree, stored)
        self.describer = objects.ObjectDescriber(self.code, self.checkpoint)
        self.aliases = sorted(
            (
                (alias, name)
                for name, alias in wire.as_map(meta.meta_info_def.function_aliases).items()
                if name in library
            ),
            key=lambda pair: (pair[0], library.function(pair[1]).digest),
        )
        python = Describer(self.code, Symbols())
        self.program = self._program(python)
        self.signatures = digest("graph signatures", describe_signatures(meta))
        self.objects = self._objects(python)

    def _program(self, python: Describer) -> bytes:
        meta, main = self.meta, self.code.main
        held = (python.object(obj) for obj in self.code.tree.order if not obj.serves_saver)
        containers = (meta, meta.meta_info_def, meta.graph_def, meta.graph_def.library)
        return digest(
            "graph program",
            main.digest,
            Describer(self.code, main.symbols).expansions(),
            [code for code in held if code],
            [(alias, python.concrete(f), self.code.trace(f)) for alias, f in self.aliases],
            python.expansions(),
            [wire.unknown(container) for container in containers],
        )

    def _objects(self, python: Describer) -> bytes:
        code, tree = self.code, self.code.tree
        collections: Value = [
            (
                key,
                [(n.number if n else -1, objects.describe_collected(code, v, n)) for v, n in found],
            )
            for key, found in objects.collected_variables(code).items()
        ]
        return digest(
            "graph objects",
            [self.describer.describe(obj) for obj in tree.order],
            # The loader initializes resources in file order, and initializers can share state.
            [obj.number for obj in tree.in_file if obj.kind == "resource"],
            self.checkpoint.fallback,
            [python.object(obj) for obj in tree.order if obj.serves_saver],
            python.expansions(),
            collections,
            [] if tree.order else [asset.filename for asset in saved_model.asset_files(self.meta)],
            wire.unknown(self.meta.object_graph_def),
        )


def canonical_forms(
    metas: Iterable[view.MetaGraphDef], stored: view.TrackableObjectGraph | None
) -> list[CanonicalForm]:
    """In order of tags. The sort is stable, as loaders take the first MetaGraph that matches."""
    return [CanonicalForm(meta, stored) for meta in sorted(metas, key=saved_model.tags)]


def graph_parts(forms: list[CanonicalForm], unknown: bytes = b"") -> GraphFingerprint:
    return GraphFingerprint(
        program=digest("program", [form.program for form in forms], unknown).hex(),
        signatures=digest("signatures", [form.signatures for form in forms]).hex(),
        objects=digest("objects", [form.objects for form in forms]).hex(),
    )
