"""A scan as a bill of materials, in version 1.6 of CycloneDX."""

from typing import Any

from tf_fingerprint_ext.inventory.results import ScanResult, Skipped
from tf_fingerprint_ext.support.version import VERSION


def bill_of_materials(results: list[ScanResult], skipped: list[Skipped]) -> dict[str, Any]:
    """It has no date and no serial number, so an unchanged tree gives the same bytes."""
    is_whole = all(result.fingerprint for result in results)
    is_whole &= not any(item.may_be_model for item in skipped)
    tool = {"type": "application", "name": "tf_fingerprint_ext", "version": VERSION}
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"tools": {"components": [tool]}},
        "components": list(map(_component, results)),
        "compositions": [{"aggregate": "complete" if is_whole else "incomplete"}],
    }


def _model(name: str, version: str | None) -> dict[str, Any]:
    return {"type": "machine-learning-model", "name": name} | (
        {"version": version} if version else {}
    )


def _component(result: ScanResult) -> dict[str, Any]:
    found = result.to_dict()
    facts = [(name, found[name]) for name in ("id", "pin", "kind") if result.fingerprint]
    facts += [("problem", str(problem)) for problem in result.problems]
    return {
        **_model(result.path, found["pin"]),
        "bom-ref": result.path,
        "properties": [{"name": f"tf-fingerprint:{name}", "value": value} for name, value in facts],
        "components": [
            {"type": "file", "name": name, "hashes": [{"alg": "SHA-256", "content": digest}]}
            for name, digest in result._sha256
        ],
        "pedigree": {"ancestors": [_model(parent, parent) for parent in found["parents"]]},
    }
