"""The rules of the layout that import-linter cannot state."""

import re

from tests.support import RELEASE, python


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
