"""Finds where the graphs of a SavedModel reach outside the model."""

from collections.abc import Callable, Iterable

from tf_fingerprint_ext.effects import op_table
from tf_fingerprint_ext.effects.path_claims import PathClaims
from tf_fingerprint_ext.effects.survey import FunctionName, Site, Survey
from tf_fingerprint_ext.formats import saved_model
from tf_fingerprint_ext.graph.ops import FILE_READ
from tf_fingerprint_ext.models.effect import Effect
from tf_fingerprint_ext.scheme.meta_graph import CanonicalForm
from tf_fingerprint_ext.text import printable, quoted


def find_effects(forms: Iterable[CanonicalForm]) -> list[Effect]:
    """The effects of all of a model's MetaGraphs, sorted."""
    return _effects(forms, _reaching)


def find_outside_reads(forms: Iterable[CanonicalForm]) -> list[Effect]:
    """The reads of files outside the model, except those whose path its caller gives."""
    effects = _effects(forms, _reaching_by_a_fixed_path)
    return [effect for effect in effects if effect.kind == FILE_READ]


def _effects(
    forms: Iterable[CanonicalForm], find_nodes: Callable[[Survey], list[tuple[Site, bytes]]]
) -> list[Effect]:
    forms = list(forms)
    effects: set[Effect] = set()
    for form in forms:
        tags = quoted(b",".join(saved_model.tags(form.meta)))
        graph = f" of MetaGraph {tags}" if len(forms) > 1 else ""
        survey = Survey(form)
        for site, op in find_nodes(survey):
            node, place = quoted(site.node.name), _place(survey, site)
            where = f"node {node} of {place}{graph}"
            names = (node, place, graph)
            kinds = _kinds(op) or op_table.UNLISTED.kinds
            effects.update(Effect(kind, printable(op[:200]), where, names) for kind in kinds)
    return sorted(effects)


def reaching_nodes(form: CanonicalForm) -> list[tuple[FunctionName, bytes]]:
    """The function and the name of each node that has an effect."""
    return [(site.scope, site.node.name) for site, _ in _reaching(Survey(form))]


def _reaching(survey: Survey) -> list[tuple[Site, bytes]]:
    """Each node that reaches outside the model, with the op or missing function that it runs."""
    origins = PathClaims(survey)
    suspects = []
    for site in survey.suspects:
        op, claims = site.node.op, None
        if op in op_table.HARMLESS_PATHS:
            path, indexes = op_table.HARMLESS_PATHS[op]
            claims = origins.inputs(site, indexes, path)
        if not _is_harmless(survey, site):
            suspects.append((site, claims))
    failing = origins.failing(claim for _, claims in suspects for claim in claims or ())
    return survey.missing_calls + [
        (site, site.node.op)
        for site, claims in suspects
        if claims is None or not failing.isdisjoint(claims)
    ]


def _reaching_by_a_fixed_path(survey: Survey) -> list[tuple[Site, bytes]]:
    paths, found = PathClaims(survey), []
    for site, op in _reaching(survey):
        claims = None
        if op in op_table.HARMLESS_PATHS:
            _, indexes = op_table.HARMLESS_PATHS[op]
            claims = paths.inputs(site, indexes, op_table.SafePath.GIVEN)
        found.append((site, op, claims))
    failing = paths.failing(claim for _, _, claims in found for claim in claims or ())
    return [
        (site, op) for site, op, claims in found if claims is None or not failing.isdisjoint(claims)
    ]


def _kinds(op: bytes) -> tuple[str, ...]:
    return op_table.OPS.get(op, op_table.UNLISTED).kinds


def _is_harmless(survey: Survey, site: Site) -> bool:
    op = site.node.op
    if op in op_table.HARMLESS_ATTRIBUTES and op_table.has_harmless_attributes(
        op, survey.attributes(site.node)
    ):
        return True
    # TF1 exports keep the readers of their training data and warm start, which nothing runs.
    is_left_over = site.scope is None and not (survey.main.by_name or survey.runs(site.node.name))
    return is_left_over and _kinds(op) == (FILE_READ,)


def _place(survey: Survey, site: Site) -> str:
    if site.scope is not None:
        return f"function {quoted(site.scope)}"
    return survey.runs(site.node.name) or "the top-level graph"
