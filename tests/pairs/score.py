"""Scores a fingerprint on the pairs that export.py wrote. It prints each wrong pair.

Usage: python -m tests.pairs.score OUT [ours|tensorflow|files]

Verdict: does the one ID say "same" or "different" correctly?
Parts:   does it also say correctly which parts changed? (`ours` only)
"""

import hashlib
import json
import sys
from pathlib import Path

PARTS = ("program", "signatures", "objects", "weights", "assets")


def ours(model: Path) -> dict[str, object]:
    import tf_fingerprint_ext

    fingerprint = tf_fingerprint_ext.compute_fingerprint(model)
    return {part: getattr(fingerprint, part) for part in ("id", *PARTS)}


def tensorflow(model: Path) -> dict[str, object]:
    """TensorFlow's singleprint, computed afresh so that TF1 exports have one too."""
    import tensorflow as tf
    from tensorflow.python.saved_model.pywrap_saved_model import fingerprinting

    try:
        proto = fingerprinting.CreateFingerprintDef(str(model))
    except fingerprinting.FingerprintException:
        return {"id": None}
    return {"id": tf.saved_model.experimental.Fingerprint.from_proto(proto).singleprint()}


def files(model: Path) -> dict[str, object]:
    """What signing tools hash: every file, but for fingerprint.pb with its random UUID."""
    paths = sorted(p for p in model.rglob("*") if p.is_file() and p.name != "fingerprint.pb")
    return {"id": [(p.relative_to(model), hashlib.sha256(p.read_bytes()).digest()) for p in paths]}


def main() -> None:
    out, method = Path(sys.argv[1]), (sys.argv[2:] or ["ours"])[0]
    digests = {"ours": ours, "tensorflow": tensorflow, "files": files}[method]
    expected = json.loads((out / "expected.json").read_text())
    missed = alarms = wrong_parts = 0
    for name, want in expected.items():
        a, b = digests(out / name / "0"), digests(out / name / "1")
        differ = {part for part in a if a[part] != b[part]}
        if want["changed"] and "id" not in differ:
            missed += 1
            print(f"{name}: change missed")
        elif not want["changed"] and "id" in differ:
            alarms += 1
            print(f"{name}: false alarm {sorted(differ - {'id'}) or ''}")
        elif len(a) > 1 and differ - {"id", *want["free"]} != set(want["changed"]):
            wrong_parts += 1
            print(f"{name}: expected {want['changed']}, got {sorted(differ - {'id'})}")
    total, changes = len(expected), sum(bool(w["changed"]) for w in expected.values())
    print(
        f"{method}: {total - missed - alarms - wrong_parts}/{total} right; "
        f"missed {missed}/{changes} changes, "
        f"{alarms}/{total - changes} false alarms, {wrong_parts} with wrong parts"
    )


if __name__ == "__main__":
    main()
