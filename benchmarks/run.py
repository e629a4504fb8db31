"""Measures each row of docs/benchmarks.md. Usage: python -m benchmarks.run [GROUP...]

Every module in this folder that defines `run(root)` is a group. All of them together need about
10 GB of memory and 20 GB in the temporary folder.
"""

import importlib.util
import sys
import tempfile
from pathlib import Path

import tf_fingerprint_ext as tfe
from benchmarks import harness


def groups():
    """Found by their text, since importing a group may import TensorFlow or an extra."""
    modules = sorted(Path(__file__).parent.glob("*.py"))
    return [module.stem for module in modules if "\ndef run(root" in module.read_text()]


def main(asked):
    if unknown := sorted(set(asked) - set(groups())):
        sys.exit(f"Unknown group '{unknown[0]}'. The groups are: {', '.join(groups())}.")
    if not importlib.util.find_spec("tf_fingerprint_ext.formats._farmhash_blocks"):
        print("FarmHash is not compiled. Run `python setup.py build_ext -i`.", file=sys.stderr)
    print(harness.HEADER)
    with tempfile.TemporaryDirectory() as root, tfe.mode("on"):
        for group in asked or groups():
            importlib.import_module(f"benchmarks.{group}").run(Path(root))


if __name__ == "__main__":
    main(sys.argv[1:])
