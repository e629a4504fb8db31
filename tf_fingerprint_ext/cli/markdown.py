"""Renders a comparison as Markdown for a pull request. All text from a model is in code spans."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence

from tf_fingerprint_ext.cli.conclusion import Conclusion, worth_showing
from tf_fingerprint_ext.comparison.changes import (
    EQUIVALENT,
    Change,
    Diff,
    Role,
    Topic,
    causes_in,
    writers_text,
)
from tf_fingerprint_ext.comparison.equivalence import Equivalence
from tf_fingerprint_ext.comparison.measures import (
    Gate,
    Movement,
    nonfinite_text,
    relative_text,
    share_text,
)
from tf_fingerprint_ext.fingerprint import Fingerprint
from tf_fingerprint_ext.running.agreement import LabelScore, OutputComparison, OutputDifference
from tf_fingerprint_ext.text import count, printable, some

# Together these keep a report within the 65,536 characters of a comment on GitHub.
_MOST_ROWS, _MOST_CHARACTERS = 15, 160
_MOST_REASONS, _MOST_IN_A_REMARK = 3, 600
_MOST_CLASS_TABLES = 3
_OPTIMIZER = "The optimizer and other training state"


def _code(text: str, most: int = _MOST_CHARACTERS) -> str:
    """In a code span nothing is a link, a tag or a mention. No name can end the span."""
    text = printable(text)
    # Long runs of backticks would need longer fences than every renderer accepts.
    text = re.sub("`{4,}", lambda run: r"\x60" * len(run[0]), text)
    if len(text) > most:
        text = text[:most] + "..."
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if not text or text[0] in "` " or text[-1] in "` \\" else ""
    return fence + padding + text + padding + fence


def _cell(markdown: str) -> str:
    """Renderers disagree on a backslash before an escaped bar, so that bar is spelled out."""
    return markdown.replace("\\|", r"\\x7c").replace("|", "\\|")


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        yield ""
        for cells in (header, ["---"] * len(header), *rows[:_MOST_ROWS]):
            yield f"| {' | '.join(map(_cell, cells))} |"
    if len(rows) > _MOST_ROWS:
        yield from ("", f"... and {len(rows) - _MOST_ROWS:,} more. `--json` lists them all.")


def _opening(
    old: str | None, new: str | None, end: Conclusion, is_judged: bool = True
) -> Iterator[str]:
    yield f"## Model review: {end.word.lower()}" if is_judged else "## Model review"
    yield from ("", f"**{end.word}:** {end.why}.")
    yield from ("", f"- Old: `{old}`" if old else "- Old: a probe", f"- New: `{new}`")


def _verdict(passed: bool) -> str:
    return "passed" if passed else "**failed**"


def _gates(gates: Sequence[Gate]) -> Iterator[str]:
    rows = []
    for gate in worth_showing(gates):
        verdict = gate.verdict if gate else f"**{gate.verdict}**"
        reasons = some([_code(reason) for reason in gate.reasons], _MOST_REASONS)
        rows.append([gate.name, verdict, reasons])
    return _table(["Gate", "Verdict", "Why"], rows)


def proof_report(
    old: Fingerprint, new: Fingerprint, proof: Equivalence, gates: Sequence[Gate], end: Conclusion
) -> Iterator[str]:
    yield from _opening(old.pin, new.pin, end)
    yield from _gates(gates)
    if not proof.signatures:
        yield from ("", "The old model has no signature, so there is nothing to prove.")
    rows = [
        [
            _code(signature.key),
            _code(",".join(signature.tags)),
            "proved equivalent" if signature.proved else "**not proved**",
            _code(why) if (why := signature.reason or signature.caveat) else "",
        ]
        for signature in sorted(proof.signatures, key=lambda signature: signature.proved)
    ]
    yield from _table(["Signature", "Tags", "Verdict", "Why"], rows)


def run_report(
    ids: tuple[str | None, str | None],
    ran: OutputComparison,
    diff: Diff | None,
    end: Conclusion,
) -> Iterator[str]:
    yield from _opening(*ids, end)
    for reason in ran.reasons[:_MOST_REASONS]:
        yield from ("", _code(reason, _MOST_IN_A_REMARK))
    yield from ("", f"Outputs: {ran._heading()}.")
    for score in ran.labels[:_MOST_CLASS_TABLES]:
        yield from _label_table(score)
    rows = [
        [
            _code(output.name),
            f"{output.error:.3g}",
            "" if output.agreement is None else share_text(output.agreement),
            _verdict(output.passed),
        ]
        for output in sorted(ran.outputs, key=lambda output: output.passed)
    ]
    yield from _table(["Output", "Error", "Agreement", "Verdict"], rows)
    for output in [output for output in ran.outputs if output.classes][:_MOST_CLASS_TABLES]:
        yield from _picks_table(output)
    if ran.worst_row is not None:
        yield from ("", f"They differ most on {_code(ran._worst_text())}.")
    for remark in ran.notes[:_MOST_ROWS]:
        yield from ("", _code(remark, _MOST_IN_A_REMARK))
    if diff is not None:
        yield from _findings(diff)


def _label_table(score: LabelScore) -> Iterator[str]:
    figures = score._figure_text(score.old), score._figure_text(score.new)
    rows = [[f"**{score.metric.capitalize()}**", "", *figures, _verdict(score.passed)]]
    for recall in score._worst_first():
        name, recalls = _code(recall.name), (share_text(recall.old), share_text(recall.new))
        rows.append([f"Recall of {name}", f"{recall.rows:,}", *recalls, _verdict(recall.passed)])
    return _table([_code(score.output), "Rows", "Before", "After", "Verdict"], rows)


def _picks_table(output: OutputDifference) -> Iterator[str]:
    rows = []
    for picks in sorted(output.classes, key=lambda picks: picks.passed):
        counts = f"{picks.old_rows:,}", f"{picks.new_rows:,}"
        rows.append(
            [_code(picks.name), *counts, share_text(picks.agreement), _verdict(picks.passed)]
        )
    header = [f"Class of {_code(output.name)}", "Rows before", "Rows after", "Agreement", "Verdict"]
    return _table(header, rows)


def diff_report(diff: Diff, has_rules: bool, end: Conclusion) -> Iterator[str]:
    """Without rules, a change is only described, unless a gate failed."""
    is_judged = has_rules or not diff.passed
    yield from _opening(diff.old.pin, diff.new.pin, end, is_judged)
    yield from _findings(diff)


def _findings(diff: Diff) -> Iterator[str]:
    yield from ("", f"Changed: {', '.join(diff.changed)}." if diff.changed else "Same model.")
    if diff.refused:
        yield from ("", f"**Not allowed: {', '.join(diff.refused)}.**")
    yield from _gates(diff.gates)
    if diff.equivalent:
        yield from ("", EQUIVALENT)
    for note in (*writers_text(diff), *diff.notes[:_MOST_ROWS]):
        yield from ("", _code(note, _MOST_IN_A_REMARK))
    for part in diff.changed:
        causes = causes_in(diff, part)
        if causes or part in diff.summaries:
            yield from ("", f"### {part.capitalize()}")
        if summary := diff.summaries.get(part):
            yield from ("", f"{summary[0].upper()}{summary[1:]}.")
        yield from _weights(diff, causes) if part == "weights" else _changes(diff, causes)
    if diff.new_effects:
        yield from ("", "### New effects")
        rows = [[effect.kind, _code(effect.op), _code(effect.where)] for effect in diff.new_effects]
        yield from _table(["Kind", "Op", "Where"], rows)


def _changes(diff: Diff, changes: Iterable[Change]) -> Iterator[str]:
    lines = {found.where: f", {_code(str(found))}" for found in diff.lines}
    rows, of_the_optimizer = [], []
    for change in changes:
        if change._role is Role.TRAINING:
            of_the_optimizer.append(change)
            continue
        what = _code(change.what) + lines.get(change.where, "")
        if change.breaking:
            what += " **breaks callers**"
        rows.append([_code(change.where), what])
    if of_the_optimizer:
        rows.append([_OPTIMIZER, some([_code(str(c)) for c in of_the_optimizer], _MOST_REASONS)])
    return _table(["Where", "What"], rows)


def _weights(diff: Diff, causes: list[Change]) -> Iterator[str]:
    header = ["Tensor", "Relative change", "Largest change", "Elements changed", "Not finite"]
    folded = [m for m in diff.movements if m.training_state and not _is_alarming(m)]
    rows = [_movement(m) for m in diff.movements if not m.training_state or _is_alarming(m)]
    if folded:
        rows.append([f"{_OPTIMIZER}, {count(len(folded), 'tensor')}", "", "", "", ""])
    yield from _table(header, rows)
    measured = {movement.where for movement in diff.movements}
    untold = (c for c in causes if c.where not in measured or c._topic is not Topic.VALUES)
    yield from _changes(diff, untold)
    if diff.unmoved:
        layers = some([_code(layer) for layer in diff.unmoved], _MOST_ROWS)
        yield from ("", f"{count(len(diff.unmoved), 'layer')} did not move: {layers}.")


def _is_alarming(movement: Movement) -> bool:
    return bool(movement.new_nans or movement.new_infinities)


def _movement(movement: Movement) -> list[str]:
    relative, largest, share = movement.relative, movement.largest, movement.share
    has_size = relative is not None and not math.isnan(relative)
    nonfinite = nonfinite_text(movement.new_nans, movement.new_infinities)
    return [
        _code(movement.where),
        relative_text(relative or 0) if has_size else "",
        f"{largest:.3g}" if has_size else "",
        "" if share is None else share_text(share),
        f"**{nonfinite}**" if nonfinite else "",
    ]
