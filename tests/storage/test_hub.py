import importlib.util
import zipfile

import pytest

import tf_fingerprint_ext as tfe
from tests.kind_files import KINDS
from tests.support import python

pytestmark = pytest.mark.servers
FIND = """
import tf_fingerprint_ext as tfe
from tf_fingerprint_ext.integration import loader_inputs
print(tfe.compute_fingerprint(loader_inputs.find("hf://org/name", "keras", True).argument).id)
"""


def test_a_cached_keras_model_is_found_offline(tmp_path):
    if importlib.util.find_spec("huggingface_hub") is None:
        pytest.skip("huggingface_hub is not installed")
    entry, commit = tmp_path / "hub/models--org--name", "a" * 40
    with zipfile.ZipFile(KINDS / "keras3.keras") as archive:
        archive.extractall(entry / "snapshots" / commit)
    (entry / "refs").mkdir()
    (entry / "refs/main").write_text(commit)
    printed = python(
        FIND, HF_HUB_OFFLINE="1", HF_HOME=str(tmp_path), HF_HUB_CACHE=str(entry.parent)
    )
    assert printed.strip() == tfe.compute_fingerprint(KINDS / "keras3.keras").id
