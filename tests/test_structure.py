"""The rules of the layout that import-linter cannot state."""

import importlib
import re

from tests.support import RELEASE, ROOT, python
from tf_fingerprint_ext.integration import installing


def test_show_imports_only_the_kind_that_it_reads():
    code = """
import sys
from tf_fingerprint_ext.cli.main import main
main(["show", sys.argv[1]])
print(*sys.modules)
"""
    modules = python(code, RELEASE / "models/affine").splitlines()[-1]
    assert "kinds.saved_model.folder_model" in modules
    assert not re.findall(r"\S*(?:kinds\.keras|hdf5|keras_zip|checkpoint_model)\S*", modules)


def test_every_module_that_has_hooks_is_watched():
    homes = {}
    for file in sorted(ROOT.glob("tf_fingerprint_ext/integration/*_hooks.py")):
        hooks = importlib.import_module(f"tf_fingerprint_ext.integration.{file.stem}")
        homes.update(dict.fromkeys(hooks.BY_MODULE, file.stem))
    assert homes == installing._HOOKS
