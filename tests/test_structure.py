"""The rules of the layout that import-linter cannot state."""

import ast
import re
from collections import Counter

from tests.support import RELEASE, ROOT, python

PACKAGE = ROOT / "tf_fingerprint_ext"
SOURCES = [path for path in PACKAGE.rglob("*.py") if path.parent.name != "protos"]
ABOVE_THE_KINDS = "beam cli comparison integration inventory publishing running verification"
KIND = r"\b(SAVED_MODEL|KERAS|HDF5|CHECKPOINT|TFLITE|GRAPH_DEF)\b"
ASKS = re.compile(
    rf"kind (==|!=|in|not in) [({{]?{KIND}|"
    r"isinstance\([\w.]+, \(?(SavedModel|KerasModel|Checkpoint)\b"
)


def repeated(names):
    return sorted(name for name, times in Counter(names).items() if times > 1)


def test_few_files_ask_which_kind_they_have():
    asking = {
        path.relative_to(PACKAGE).as_posix()
        for path in SOURCES
        if path.relative_to(PACKAGE).parts[0] in ABOVE_THE_KINDS.split()
        and ASKS.search(path.read_text(encoding="utf-8"))
    }
    assert asking == {
        "comparison/equivalence/__init__.py",  # Only a SavedModel has signatures to prove.
        "comparison/structure.py",  # It picks the code that explains a change.
        "integration/loader_inputs.py",  # Only Keras downloads from the Hub.
        "inventory/walking.py",  # Serving's rules hold only for SavedModels.
    }


def test_no_two_modules_share_a_name():
    assert repeated(path.name for path in SOURCES) == ["__init__.py"]


def test_no_two_types_share_a_name():
    names = []
    for path in SOURCES:
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            targets = getattr(node, "targets", [getattr(node, "target", None)])
            names += [getattr(node, "name", None) or getattr(targets[0], "id", "")]
    assert repeated(n.lstrip("_") for n in names if re.fullmatch(r"_?[A-Z][a-z]\w*", n)) == []


def test_show_imports_only_the_kind_that_it_reads():
    code = """
import sys
from tf_fingerprint_ext.cli.main import main
main(["show", sys.argv[1]])
print(*sys.modules)
"""
    modules = python(code, RELEASE / "models/affine").splitlines()[-1]
    assert "kinds.saved_model.identifying" in modules
    assert not re.findall(r"\S*(?:kinds\.keras|hdf5|keras_zip|checkpoint_model)\S*", modules)
