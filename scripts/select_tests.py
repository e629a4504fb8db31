"""Prints the test files of one selection. Usage: python scripts/select_tests.py SELECTION

fast   Those that can be imported without TensorFlow. Their tests that need it skip.
keras  Those that may depend on the version of Keras 3.

A file is judged together with the modules under tests/ that it imports.
"""

import ast
import functools
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
HEAVY = {"tensorflow", "keras", "tf_keras"}
# Every test uses this, so naming Keras there says nothing about one file.
SHARED = {ROOT / "tests/support.py"}
USES_KERAS = re.compile(r"""(import |from |importorskip\(")keras\b|\bkeras3\b""")


@functools.cache
def imports(path):
    """The modules that a file imports as soon as it is imported, with their parent packages."""
    names = set()
    for node in ast.parse(path.read_text(encoding="utf-8")).body:
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names.update(f"{node.module}.{alias.name}" for alias in node.names)
    return {name.rsplit(".", cut)[0] for name in names for cut in range(name.count(".") + 1)}


def with_helpers(test):
    files = [test]
    for file in files:
        for name in sorted(name for name in imports(file) if name.startswith("tests.")):
            stem = ROOT / name.replace(".", "/")
            candidates = stem.with_suffix(".py"), stem / "__init__.py"
            files += [path for path in candidates if path.is_file() and path not in files]
    return [file for file in files if file not in SHARED]


def is_selected(test, selection):
    files = with_helpers(test)
    if selection == "fast":
        return not any(HEAVY & imports(file) for file in files)
    return any(USES_KERAS.search(file.read_text(encoding="utf-8")) for file in files)


def select(selection):
    tests = sorted(ROOT.glob("tests/**/test_*.py"))
    return [str(test.relative_to(ROOT)) for test in tests if is_selected(test, selection)]


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in ("fast", "keras"):
        sys.exit(__doc__)
    print(*select(sys.argv[1]), sep="\n")
