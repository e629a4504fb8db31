"""Two processes export the same models. ALL_MODELS=1 takes every model, and some minutes."""

import os
import subprocess
import sys

import keras
import pytest

import tf_fingerprint_ext as tfe
from tests.native import assert_native_hashes_match, fingerprinting
from tests.publishing import builds, outputs
from tests.publishing.files import contents
from tests.support import REAL, environment

EVERYTHING = os.environ.get("ALL_MODELS") == "1"
_SAMPLE = (
    "captured_constants dataset_reduce gradient_through_calls keras2_lookup_from_file keras2_lstm "
    "keras2_mlp.keras keras3_convnet keras3_two_towers.keras table_saved_again three_tables "
    "v1_as_text v1_old_loop v1_table_from_file with_debug_info"
)
NAMES = [name for name in builds.MODELS if EVERYTHING or name in _SAMPLE.split()]

_UNSOUND = (
    "D3annyC__emmit__model",
    "DiaaEssam__Digit_Recognizer_with_API__stale-fingerprint",
)
PUBLIC = [p.parent.name for p in sorted(REAL.glob("*/saved_model.pb*"))]
PUBLIC = [n for n in PUBLIC if n not in _UNSOUND and (EVERYTHING or "half-plus-two" in n)]


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("first"), tmp_path_factory.mktemp("second") / "deeper"]
    for side, folder in enumerate(folders):
        command = [sys.executable, "-m", "tests.publishing.builds", folder, str(side), *NAMES]
        env = environment(PYTHONHASHSEED=str(side + 1), TZ=f"UTC{side * 5}")
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    return folders


def assert_tensorflow_agrees(model):
    """The hashes in the file are those that TensorFlow computes for the new bytes."""
    if (model / "saved_model.pb").exists():
        assert_native_hashes_match(model)
        stored, fresh = tfe.read_fingerprint(model), tfe.compute_fingerprint(model)
        assert stored.saved_model_checksum == fresh.saved_model_checksum
        assert fingerprinting.SingleprintFromFP(str(model)) == stored.singleprint()
        # TensorFlow takes a zero there for a TF1 model, so the record has a one.
        if stored.saved_object_graph_hash != 1:
            assert stored.singleprint() == fresh.singleprint()


def normalized(source, target):
    fingerprint = tfe.normalize(source, target)
    assert fingerprint.id == tfe.compute_fingerprint(source).id
    assert tfe.verify(target, expect=fingerprint.pin, strict=True).ok
    again = target.with_name(f"again-{target.name}")
    tfe.normalize(target, again)
    assert contents(again) == contents(target)
    return target


@pytest.mark.parametrize("name", NAMES)
def test_two_builds_give_equal_bytes_and_the_old_outputs(sides, name, tmp_path):
    first, second = (
        normalized(folder / name, tmp_path / str(side) / name) for side, folder in enumerate(sides)
    )
    assert contents(first) == contents(second)
    assert_tensorflow_agrees(first)
    ran = outputs.compare(sides[0] / name, first)
    print(name, ran)
    if name.endswith(".keras"):
        # Keras 3.0 cannot load some of its own files, even before they are rewritten.
        assert ran.get(name.partition("_")[0]) or keras.__version__.startswith("3.0.")
    else:
        assert {"python", "c++"} <= ran.keys()
        assert any(ran.values())


@pytest.mark.parametrize("name", PUBLIC)
def test_public_models_keep_their_ids_and_outputs(real, name, tmp_path):
    target = normalized(real / name, tmp_path / name)
    assert_tensorflow_agrees(target)
    print(name, outputs.compare(real / name, target))


@pytest.mark.parametrize("name", _UNSOUND)
def test_unsound_public_models_are_refused(real, name, tmp_path):
    with pytest.raises(tfe.FingerprintMismatchError):
        tfe.normalize(real / name, tmp_path / "out")


@pytest.mark.ecosystem
def test_a_signature_on_one_build_holds_for_the_other(sides, tmp_path):
    signing = pytest.importorskip("model_signing.signing")
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import ec
    from model_signing import verifying

    key, pem = ec.generate_private_key(ec.SECP256R1()), forms.Encoding.PEM
    private, public = tmp_path / "key.pem", tmp_path / "key.pub"
    private.write_bytes(key.private_bytes(pem, forms.PrivateFormat.PKCS8, forms.NoEncryption()))
    public.write_bytes(key.public_key().public_bytes(pem, forms.PublicFormat.SubjectPublicKeyInfo))
    signer = signing.Config().use_elliptic_key_signer(private_key=private)
    verifier = verifying.Config().use_elliptic_key_verifier(public_key=public)
    for name in NAMES:
        first, second = (tmp_path / side / name for side in ("first", "second"))
        tfe.normalize(sides[0] / name, first)
        tfe.normalize(sides[1] / name, second)
        signer.sign(first, tmp_path / "model.sig")
        verifier.verify(second, tmp_path / "model.sig")
        with pytest.raises(ValueError, match="mismatch"):
            verifier.verify(sides[1] / name, tmp_path / "model.sig")
