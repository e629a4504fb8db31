"""Turns the arguments and the settings in force into what a model must match."""

from dataclasses import replace
from types import EllipsisType

from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.storage.paths import PathLike
from tf_fingerprint_ext.verification import gate_settings
from tf_fingerprint_ext.verification.expectations import (
    Approved,
    Expect,
    Expected,
    parse_expected,
    read_approved,
)

_NEEDS_A_LIST = "A signers file is in force, so only a signed list can admit a model"


def parse_wanted(
    expect: Expect,
    approved: Approved | EllipsisType,
    signers: PathLike | EllipsisType,
    trust: bool = False,
    *,
    at_once: bool = False,
) -> Expected | None:
    """For `verify`, `scan` and `promote`. `...` means that an argument was not given.

    With `at_once` the result holds the whole list, and can be sent to another machine.
    """
    signers_files = gate_settings.signers_files()
    if approved is ...:
        if signers is not ... or (signers_files and expect is not ...):
            raise UsageError(f"{_NEEDS_A_LIST}. Give one as `approved`.")
        return parse_expected(expect, trust)
    if expect is not ...:
        raise UsageError("Both `expect` and `approved` were given. Give one of them.")
    if signers is not ...:
        signers_files.append(gate_settings.signers_path(signers))
    listed = _read_list(approved, signers_files, at_once)
    return replace(listed, allows_outside_reads=True) if trust else listed


def expected_by_the_gate() -> list[Expected]:
    """Reads the lists in force anew. A model must match each."""
    sources, signers_files = gate_settings.lists(), gate_settings.signers_files()
    if signers_files and not sources:
        raise UsageError(
            f"{_NEEDS_A_LIST}, and there is none. Set TF_FINGERPRINT_APPROVED, or call "
            "tfe.install(approved=...)."
        )
    return [_read_list(source, signers_files, at_once=False) for source in sources]


def _read_list(source: Approved, signers_files: list[str], at_once: bool) -> Expected:
    if not signers_files:
        return read_approved(source)
    # Late, as most deployments have no signers.
    from tf_fingerprint_ext.verification.signed_lists import read_signed

    paths = map(gate_settings.signers_path, dict.fromkeys(signers_files))
    return read_signed(source, paths, at_once)
