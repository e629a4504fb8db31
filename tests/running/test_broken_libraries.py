"""A library that cannot be imported gives no verdict on a model."""

import subprocess
import sys

import pytest

from tests.support import RELEASE, environment

PROBES = RELEASE.parent / "1.2/probes"
SAVED_MODEL = RELEASE / "models/affine"
KERAS = RELEASE.parent / "1.1/kinds/keras3.keras"
TFLITE = RELEASE.parent / "1.2/kinds/tflite/dense.tflite"


@pytest.mark.parametrize(
    ("package", "error", "probe", "model"),
    [
        ("tensorflow", "AttributeError", "affine.npz", SAVED_MODEL),
        ("tensorflow", "ImportError", "dense.npz", KERAS),
        ("keras", "ImportError", "dense.npz", KERAS),
        ("ai_edge_litert", "OSError", "dense.npz", TFLITE),
    ],
)
def test_the_run_is_undecided_and_names_the_library(tmp_path, package, error, probe, model):
    if package == "keras":
        pytest.importorskip("tensorflow", minversion="2.16")
    (tmp_path / f"{package}.py").write_text(f"raise {error}('built for another numpy')")
    done = subprocess.run(
        [sys.executable, "-m", "tf_fingerprint_ext", "diff", PROBES / probe, model, "--run"],
        cwd=tmp_path,  # The working directory comes first on the path.
        env=environment(),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2, done.stdout
    assert f"needs {package}" in done.stderr
    assert "which cannot be imported" in done.stderr
    assert "--import" not in done.stdout + done.stderr
