"""Copies a model to where a server will find it, and lets it appear only once it is checked."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import EllipsisType
from typing import Any

from tf_fingerprint_ext.errors import (
    AlreadyExistsError,
    FingerprintError,
    FingerprintMismatchError,
    Problem,
    StorageError,
    UsageError,
    problems_raised,
)
from tf_fingerprint_ext.fingerprint import SAVED_MODEL, TFLITE, Fingerprint
from tf_fingerprint_ext.formats.layout import GRAPHS
from tf_fingerprint_ext.formats.layout import TFLITE as TFLITE_FILE
from tf_fingerprint_ext.kinds.locating import place_at
from tf_fingerprint_ext.models.model import Model, Place
from tf_fingerprint_ext.publishing import claiming, copying, objections, targets
from tf_fingerprint_ext.publishing.copying import Copy
from tf_fingerprint_ext.publishing.nested_models import covered_files, without_other_models
from tf_fingerprint_ext.publishing.sources import LAST_VERSION, Source, locate_source, version_names
from tf_fingerprint_ext.publishing.targets import Target
from tf_fingerprint_ext.storage import staging
from tf_fingerprint_ext.storage.archives import has_archive_name
from tf_fingerprint_ext.storage.paths import PathLike, path_text
from tf_fingerprint_ext.storage.tree import Tree
from tf_fingerprint_ext.text import printable, some
from tf_fingerprint_ext.verification.checking import check
from tf_fingerprint_ext.verification.event_log import log_event, remarks_on, signers_of
from tf_fingerprint_ext.verification.expectations import Approved, Expect, Expected
from tf_fingerprint_ext.verification.policy import Level, Policy
from tf_fingerprint_ext.verification.requirements import parse_wanted

_RESUMED = (
    "This finished the upload of another run. If the folder was incomplete for five minutes, "
    "TensorFlow Serving has given up on it: restart the server."
)
_OWNER_ONLY = (
    "Only its owner can read the copy. If the server runs as another user, run `chmod -R go+rX` "
    "on it and on any new folders above it, and set `umask 022` next time."
)


@dataclass(frozen=True)
class Promotion:
    """The outcome of `promote`.

    Attributes:
        path: Where the model is now.
        fingerprint: The fingerprint of the published copy.
        copied: False if the model was there already.
        version: The number that `next` chose, or that the model had in its base folder.
        notes: What was left out or renamed on the way.
    """

    path: str
    fingerprint: Fingerprint
    copied: bool
    version: int | None = None
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "ok": True,
            **{name: getattr(self.fingerprint, name) for name in ("id", "pin", "kind")},
            "copied": self.copied,
            "version": self.version,
            "notes": list(self.notes),
        }


@dataclass(frozen=True)
class _Rules:
    """What a model must meet to be published."""

    expected: Expected
    for_serving: bool
    trust: bool


@dataclass(frozen=True)
class _Passed:
    fingerprint: Fingerprint
    notes: tuple[str, ...]

    @property
    def alone(self) -> Expected:
        """Admits this model and no other."""
        return Expected(frozenset([str(self.fingerprint)]), allows_outside_reads=True)

    def at(self, target: Target, copied: bool, version: int | None = None) -> Promotion:
        return Promotion(target.tree.path, self.fingerprint, copied, version, self.notes)


def promote(
    source: PathLike,
    target: PathLike,
    *,
    expect: Expect = ...,
    approved: Approved | EllipsisType = ...,
    signers: PathLike | EllipsisType = ...,
    next: bool = False,
    trust: bool = False,
) -> Promotion:
    """Copies the model at `source`, checks the copy, and only then lets it appear at `target`.

    Nothing is ever overwritten. If the target, or with `next` the latest version, is this model
    already, nothing is copied.

    Args:
        source: The model's folder, file, archive or URL. From a base folder of numbered versions
            or an Orbax run, the highest is taken. `target` is then a base folder too, where it
            keeps its number.
        target: A path or a URL.
        expect: A fingerprint, or several of which any one may match.
        approved: An approved list, in place of `expect`.
        signers: An `allowed_signers` file. Only the entries that it accepts then count.
        next: Takes `target` for a base folder of TensorFlow Serving, and makes the model its next
            numbered version. A TFLite file becomes `model.tflite`.
        trust: Publishes NaN weights, code that the fingerprint does not cover, and with `next` a
            model that Serving cannot run.

    Returns:
        Where the model is now, and whether it was copied.

    Raises:
        FingerprintMismatchError: the model is damaged, not an expected one, or needs `trust`.
        FingerprintError: the target holds something else, the storage failed, or an argument is
            wrong.
    """
    expected = parse_wanted(expect, approved, signers, trust)
    if expected is None:
        raise UsageError("Say which models may be promoted: give either `expect` or `approved`.")
    located = locate_source(source, target)
    place = located.place
    is_serving_version = located.version is not None and place.kind in (SAVED_MODEL, TFLITE)
    rules = _Rules(expected, for_serving=next or is_serving_version, trust=trust)
    with problems_raised(place.path):
        if next:
            done = _to_next_version(located, targets.folder_outside(located.whole, target), rules)
        elif located.version is not None:
            done = _to_same_version(located, located.version, target, rules)
        else:
            done = _to_target(located, _target_for(located, target), rules)
    done = replace(done, notes=(*located.notes, *done.notes))
    if done.copied:
        found = done.fingerprint
        remark, names = remarks_on(found, [expected]), signers_of(found, [expected])
        log_event("promoted", done.path, found.pin, remark, signers=names)
    return done


def _target_for(source: Source, path: PathLike) -> Target:
    folder = targets.folder_outside(source.whole, path)
    target = targets.target_for(source.place, path)
    if source.folder and not target.is_archive:
        return Target(folder, source.place.name)
    return target


def _copy(source: Source, workspace: Path, name: str, whole_archive: bool) -> Copy:
    around = (source.whole, source.inner)
    return copying.copy_model(source.place, workspace, name, whole_archive, around=around)


def _to_same_version(source: Source, version: str, target: PathLike, rules: _Rules) -> Promotion:
    if has_archive_name(path_text(target)):
        cause = "A base folder goes only to another base folder"
        remedy = f"To make an archive, give {source.place.path} instead."
        raise UsageError(printable(f"{cause}. {remedy}"))
    base = targets.folder_outside(source.whole, target)
    _require_base_folder(base)
    path = source.path_in_copy(source.place.name)
    done = _to_target(source, Target(base.at(version), path), rules)
    notes = list(done.notes)
    latest, _ = _latest_version(base, path)
    if latest > int(version):
        notes.append(f"The target also has version {latest}, which Serving prefers. Use `--next`.")
    return replace(done, version=int(version), notes=tuple(notes))


def _to_target(source: Source, target: Target, rules: _Rules) -> Promotion:
    if target.is_open():
        with targets.workspace(target) as workspace:
            name = source.place.name if target.is_archive or source.folder else target.name
            copy = _copy(source, workspace, name, target.is_archive)
            passed = _check_copy(source.place, copy, rules)
            copy = copy.packed(target.name) if target.is_archive else copy
            if done := _deliver(copy, target, passed):
                return done
    else:
        passed = _check(source.place, source.place, rules)
    if not _holds(target, passed.alone):
        if target.owns_folder and version_names(target.folder):
            cause = f"{target.folder.path} exists already and holds numbered versions"
            raise AlreadyExistsError(printable(f"{cause}. Use `--next` to add one."))
        raise target.taken("something other than this model")
    return passed.at(target, copied=False)


def _to_next_version(source: Source, base: Tree, rules: _Rules) -> Promotion:
    _require_base_folder(base)
    place = source.place
    name = TFLITE_FILE if place.kind == TFLITE else place.name  # The only name that Serving reads.
    path = source.path_in_copy(name)
    seen, latest = _latest_version(base, path)
    if latest and (present := _holds(latest, rules.expected)):
        passed = _check(place, place, rules)
        if present.pin == passed.fingerprint.pin and not claiming.is_claimed(latest.folder):
            return passed.at(latest, False, seen)
    # The workspace goes into the base folder, whatever number we end up with.
    with targets.workspace(Target(base, str(seen + 1), owns_folder=False)) as workspace:
        copy = _copy(source, workspace, name, False)
        passed = _check_copy(place, copy, rules)
        tried = 0
        while True:
            # Look again each time: a number below the latest would never be served.
            number, latest = _latest_version(base, path)
            is_claimed = latest and claiming.is_claimed(latest.folder)
            if latest and is_claimed and (done := _deliver(copy, latest, passed, number)):
                return done
            if latest and number >= max(seen + 1, tried) and _holds(latest, passed.alone):
                return passed.at(latest, False, number)
            tried = max(number, tried) + 1
            if tried > LAST_VERSION:
                cause = f"{base.path} holds the highest version that a server can read"
                raise AlreadyExistsError(printable(f"{cause}. Remove it, or use another folder."))
            if done := _deliver(copy, Target(base.at(str(tried)), path), passed, tried):
                return done


def _deliver(
    copy: Copy, target: Target, passed: _Passed, version: int | None = None
) -> Promotion | None:
    """None if something else has taken the target."""
    last = copy.last if target.owns_folder else [target.name]
    was_claimed = target.owns_folder and claiming.is_claimed(target.folder)
    # A claim outlasts a finished run that had no right to delete it.
    was_whole = was_claimed and all(map(target.folder.entry, last))
    if not targets.deliver(copy, target):
        return None
    notes = [_RESUMED] if was_claimed and not was_whole else []
    if folder := target.folder.local_path:
        with contextlib.suppress(OSError):
            if any(not os.stat(os.path.join(folder, name)).st_mode & 0o044 for name in last):
                notes.append(_OWNER_ONLY)
    return replace(passed, notes=(*passed.notes, *notes)).at(target, not was_whole, version)


def _latest_version(base: Tree, name: str) -> tuple[int, Target | None]:
    latest = max(version_names(base), key=int, default=None)
    return (0, None) if latest is None else (int(latest), Target(base.at(latest), name))


def _require_base_folder(base: Tree) -> None:
    entry = base.entry("")
    if entry and (entry.kind != "folder" or any(map(base.entry, GRAPHS))):
        cause = f"{base.path} is {'a model' if entry.kind == 'folder' else 'no folder'}"
        raise UsageError(printable(f"{cause}. Give the folder that holds the numbered versions."))


def _check(source: Place, place: Place, rules: _Rules, beside: Sequence[Problem] = ()) -> _Passed:
    """`beside` has the problems with the other files that would be published."""

    from tf_fingerprint_ext.comparison.weights import nonfinite  # Late, as it imports numpy.

    def unfit(model: Model) -> list[Problem]:
        unservable = objections.unservable(model) if rules.for_serving else []
        return [*nonfinite.nan_weights(model), *unservable, *beside]

    report = check(place, Policy(Level.ON, (rules.expected,)), None if rules.trust else unfit)
    if not report.ok or report.fingerprint is None:
        log_event("refused", source.path, report.to_dict()["pin"])
        raise FingerprintMismatchError(source.path, report.problems)
    return _Passed(report.fingerprint, report.notes)


def _check_copy(source: Place, copy: Copy, rules: _Rules) -> _Passed:
    # The source may have become a model of another kind since we found it.
    place = copy.place if copy.place.name else place_at(copy.place.tree)
    copy, other_models = without_other_models(replace(copy, place=place))
    uncovered = sorted(copy.files().listing.keys() - covered_files(copy))
    beside = [
        *objections.unapproved_models(other_models),
        *objections.uncovered_code(copy.folder, uncovered),
    ]
    on_its_disk = staging.is_hidden_folder(copy.workspace)
    with staging.flushing(copy.folder) if on_its_disk else contextlib.nullcontext():
        passed = _check(source, place, rules, beside)
    notes = list(passed.notes)
    if beside:
        names = some([problem.file for problem in beside])
        notes.append(
            printable(f"Published on trust, as the fingerprint does not cover it: {names}.")
        )
    if copy.left_out:
        names = some(copy.left_out)
        notes.append(
            printable(f"Not copied, as another model's files or no regular files: {names}.")
        )
    return replace(passed, notes=tuple(notes))


def _holds(target: Target, expected: Expected) -> Fingerprint | None:
    """The fingerprint of the model at `target`, if it is sound and expected."""
    try:
        report = check(place_at(target.tree), Policy(Level.ON, (expected,)))
    except StorageError:
        raise
    except FingerprintError:  # There is no model.
        return None
    return report.fingerprint if report.ok else None
