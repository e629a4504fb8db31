"""The hooks that start with the interpreter, in programs that never mention us."""

import sys

import pytest

import tf_fingerprint_ext as tfe
from tests.integration.environments import make_python, run
from tests.support import OTHER_ID

OURS = "import sys; print([m for m in sys.modules if m[:9] == 'tf_finger'], len(sys.meta_path))"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return make_python(tmp_path_factory.mktemp("gated"))


def test_nothing_of_ours_is_imported_until_tensorflow_is(python, tmp_path):
    plain = run(make_python(tmp_path, with_startup_file=False), "-c", OURS).stdout
    assert plain.startswith("[]")
    assert run(python, "-c", OURS).stdout == plain
    assert run(python, "-c", OURS, TF_FINGERPRINT_INSTALL="0").stdout == plain
    waiting = run(python, "-c", OURS, TF_FINGERPRINT_APPROVED=OTHER_ID).stdout
    assert waiting.startswith("[]") and waiting != plain


def test_python_does_not_start_if_the_hooks_cannot(tmp_path):
    python = make_python(tmp_path)
    next(tmp_path.glob("lib/*/site-packages/paths.pth")).unlink()
    assert run(python, "-c", "print('ran')").stdout == "ran\n"
    done = run(python, "-c", "print('ran')", TF_FINGERPRINT_APPROVED=OTHER_ID)
    assert done.returncode != 0 and not done.stdout and "cannot start its hooks" in done.stderr


def test_the_start_file_works_without_the_pth_file(tmp_path):
    python = make_python(tmp_path)
    (packages,) = tmp_path.glob("lib/*/site-packages")
    (packages / "tf_fingerprint_ext.pth").unlink()
    entry = (packages / "tf_fingerprint_ext.start").read_text().splitlines()[-1]
    start = f"import pkgutil; pkgutil.resolve_name({entry!r})()"
    code = f"{start if sys.version_info < (3, 15) else ''}\nimport tensorflow; print('ran')"
    (tmp_path / "bin/tensorflow.py").write_text("")
    assert run(python, "-c", code).stdout == "ran\n"
    assert "cannot hook" in run(python, "-c", code, TF_FINGERPRINT_APPROVED=OTHER_ID).stderr
    (packages / "paths.pth").unlink()
    done = run(python, "-c", code, TF_FINGERPRINT_APPROVED=OTHER_ID)
    assert not done.stdout and "cannot start its hooks" in done.stderr


IMPORT_TWICE = """
for _ in range(2):
    try:
        import tensorflow
        print("imported")
    except Exception as error:
        print(error)
"""


@pytest.mark.parametrize(
    ("settings", "printed"),
    [
        ({"TF_FINGERPRINT_APPROVED": OTHER_ID, "TF_FINGERPRINT": "off"}, "cannot hook"),
        ({"TF_FINGERPRINT_APPROVED": ""}, "cannot hook"),
        ({"TF_FINGERPRINT_INSTALL": "1", "TF_FINGERPRINT": "strict"}, "cannot hook"),
        ({"TF_FINGERPRINT_INSTALL": "ture"}, "TF_FINGERPRINT_INSTALL is 'ture'"),
        ({"TF_FINGERPRINT_INSTALL": "yes"}, "imported"),
        ({"TF_FINGERPRINT_INSTALL": "off", "TF_FINGERPRINT": "strict"}, "imported"),
    ],
)
def test_a_library_without_the_hooked_functions(python, tmp_path, settings, printed):
    (tmp_path / "tensorflow.py").write_text("")
    lines = run(python, "-c", IMPORT_TWICE, cwd=tmp_path, **settings).stdout.splitlines()
    assert [printed in line for line in lines] == [True, True]


SERVER = """
import multiprocessing, os, sys

def attempt(path):
    import tensorflow as tf
    try:
        tf.saved_model.load(path)
        print("served", flush=True)
    except Exception as error:
        print(type(error).__name__, flush=True)

if __name__ == "__main__":
    good, bad = sys.argv[1:]
    child = multiprocessing.get_context("spawn").Process(target=attempt, args=[bad])
    child.start()
    child.join()
    os.chdir("/")
    del os.environ["TF_FINGERPRINT_APPROVED"]
    attempt(good)
    attempt(bad)
    sys.modules["tf_fingerprint_ext"].uninstall()
    attempt(bad)
"""


def test_an_unedited_script_and_its_child(python, model, other, tmp_path):
    pytest.importorskip("tensorflow")
    good, bad = tfe.read_fingerprint(model).id, tfe.read_fingerprint(other).id
    (tmp_path / "server.py").write_text(SERVER)
    (tmp_path / "approved.txt").write_text(f"{good}\n")
    settings = {"TF_FINGERPRINT_APPROVED": "approved.txt", "TF_FINGERPRINT": "off"}
    done = run(python, "-I", "server.py", model, other, cwd=tmp_path, **settings)
    refused = "FingerprintMismatchError"
    assert done.stdout.split() == [refused, "served", refused, refused], done.stderr
    lines = [line for line in done.stderr.splitlines() if "tf_fingerprint_ext:" in line]
    assert len(lines) == 4
    assert f"Accepted {model}. The model is {good}." in lines[1]
    assert f"Refused {other}. The model is {bad}" in lines[2]


PARENT = """
import subprocess, sys
import tf_fingerprint_ext as tfe
child = "import sys, tensorflow as tf; tf.saved_model.load(sys.argv[1]); print('served');" \\
    "tf.saved_model.load(sys.argv[2]); print('served both')"
with tfe.install(approved=[sys.argv[1], *(f"fp1:{n:064x}" for n in range(3000))]):
    subprocess.run([sys.executable, "-c", child, *sys.argv[2:]])
"""


def test_a_long_list_given_to_install_reaches_a_child(python, model, other):
    pytest.importorskip("tensorflow")
    done = run(python, "-c", PARENT, tfe.read_fingerprint(model).id, model, other)
    assert done.stdout == "served\n" and f"Refused {other}" in done.stderr


EVERY_KIND = """
import keras, tensorflow as tf
model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
model.save("m.keras")
print(keras.models.load_model("m.keras").fingerprint.kind)
try:
    tf.train.Checkpoint().read(tf.train.Checkpoint().write("ckpt"))
except Exception as error:
    print(type(error).__name__)
"""


def test_the_hooks_alone_cover_every_kind(python, tmp_path):
    pytest.importorskip("tensorflow")
    settings = {"TF_FINGERPRINT_INSTALL": "1", "TF_FINGERPRINT": "strict"}
    done = run(python, "-c", EVERY_KIND, cwd=tmp_path, **settings)
    assert done.stdout.split() == ["keras", "FingerprintMismatchError"], done.stderr


AUTOLOG = """
import sys, mlflow
mlflow.autolog()
import tensorflow as tf
try:
    tf.saved_model.load(sys.argv[1])
except Exception as error:
    print(type(error).__name__)
"""


@pytest.mark.ecosystem
def test_mlflows_own_import_hooks_do_not_lift_the_gate(python, model, tmp_path):
    settings = {"TF_FINGERPRINT_APPROVED": OTHER_ID, "MLFLOW_DISABLE_TELEMETRY": "true"}
    done = run(python, "-c", AUTOLOG, model, cwd=tmp_path, **settings)
    assert done.stdout.split() == ["FingerprintMismatchError"], done.stderr
