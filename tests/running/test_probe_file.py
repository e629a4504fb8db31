"""The stored format of a probe, and files of inputs. Nothing here needs TensorFlow."""

import io
import json
import zipfile

import numpy as np
import pytest

from tests.support import OTHER_ID, RELEASE, cli, python
from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running import probe_file
from tf_fingerprint_ext.running.pairing import pair_names
from tf_fingerprint_ext.running.probe_file import read_probe, write_probe
from tf_fingerprint_ext.running.runner import InconclusiveError

HEADER = {
    "format": "tf-fingerprint-probe",
    "version": 1,
    "pin": OTHER_ID,
    "libraries": {"keras": "3.8.0"},
    "signature": None,
    "tolerance": 0.0001,
    "generated": False,
    "batches": 1,
    "inputs": ["words"],
    "outputs": ["y"],
}
ARRAYS = {
    "inputs/0/0": np.frombuffer(b"a\0bc", "u1"),
    "inputs/0/0.lengths": np.array([2, 0, 2], "<i8"),
    "outputs/0/0": np.array([1, 2, 3], "<f4"),
}


def by_the_page(path, header=None, arrays=None, save=np.savez):
    text = json.dumps(HEADER | (header or {})).encode()
    save(path, probe=np.frombuffer(text, "u1"), **ARRAYS | (arrays or {}))
    return path


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_the_format_is_that_of_its_page(tmp_path, save):
    probe = read_probe(by_the_page(tmp_path / "a.npz", {"later": 1}, {"x": [1]}, save))
    (sample,) = probe.recordings[0].samples
    assert sample.inputs["words"].tolist() == [b"a\0", b"", b"bc"]
    assert (sample.outputs["y"].tolist(), probe.pin, sample.rows) == ([1, 2, 3], OTHER_ID, 3)
    write_probe(probe, tmp_path / "b.npz")
    written = dict(np.load(tmp_path / "b.npz", allow_pickle=False))
    assert json.loads(written.pop("probe").tobytes()) == HEADER
    assert {k: (v.dtype, v.tolist()) for k, v in written.items()} == {
        k: (v.dtype, v.tolist()) for k, v in ARRAYS.items()
    }


@pytest.mark.parametrize(
    ("header", "arrays", "words"),
    [
        ({"version": 3}, {}, "version 3, but this release knows only versions up to 2"),
        ({"version": 2}, {}, "no valid 'signatures'"),
        ({"format": "other"}, {}, "not a probe's"),
        ({"batches": 2}, {}, "no array 'inputs/1/0'"),
        ({"batches": 0}, {}, "no valid 'batches'"),
        ({"outputs": []}, {}, "no valid 'outputs'"),
        ({"tolerance": float("nan")}, {}, "no valid 'tolerance'"),
        ({}, {"outputs/1/0": [1.0]}, "does not list 'outputs/1/0.npy'"),
        ({}, {"outputs/0/0": np.array([{}], object)}, "not an array of little-endian numbers"),
        ({}, {"outputs/0/0": np.zeros((2**40, 0))}, "shape is past the limit"),
        ({}, {"inputs/0/0.lengths": np.array([5, -1])}, "lengths of the strings"),
    ],
)
def test_a_wrong_probe_is_named(tmp_path, header, arrays, words):
    with pytest.raises(UsageError, match=words):
        read_probe(by_the_page(tmp_path / "a.npz", header, arrays))


@pytest.mark.parametrize(
    ("limit", "most"),
    [("PROBE_BYTES", 500), ("PROBE_MEMBERS", 3), ("PROBE_HEADER_BYTES", 50), ("PROBE_STRINGS", 2)],
)
def test_each_limit_binds_reader_and_writer(tmp_path, monkeypatch, limit, most):
    probe = read_probe(path := by_the_page(tmp_path / "a.npz"))
    monkeypatch.setattr(probe_file, limit, most)
    with pytest.raises(UsageError, match=f"past the limit of {most}"):
        read_probe(path)
    with pytest.raises(UsageError, match=f"not written.*past the limit of {most}"):
        write_probe(probe, tmp_path / "b.npz")
    assert not (tmp_path / "b.npz").exists()


def test_a_damaged_probe_is_refused_or_reads_the_same(tmp_path):
    data = (path := by_the_page(tmp_path / "a.npz")).read_bytes()
    refused = 0
    for at in range(0, len(data), 3):
        path.write_bytes(data[:at] + bytes([data[at] ^ 0x81]) + data[at + 1 :])
        try:
            assert read_probe(path).recordings[0].samples[0].outputs["y"].tolist() == [1, 2, 3]
        except UsageError:
            refused += 1
    assert refused > len(data) // 6


def test_an_array_cannot_claim_more_than_it_holds(tmp_path):
    claim = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        claim, {"descr": "<f4", "fortran_order": False, "shape": (10**7,)}
    )
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("probe.npy", claim.getvalue())
    with pytest.raises(UsageError, match="not of the size that it states"):
        read_probe(tmp_path / "a.npz")


def test_misuse_is_refused_before_tensorflow_is_imported(model, tmp_path):
    probe, data = by_the_page(tmp_path / "probe.npz"), tmp_path / "data.npz"
    np.savez(data, x=[1.0])
    for arguments, words in [
        (("probe", model, data), "exists and is no probe"),
        (("probe", model, tmp_path / "p.bin"), "ends in .npz"),
        (("diff", data, model, "--run"), "has no array 'probe'"),
        (("diff", probe, model), "Add --run"),
        (("diff", model, probe, "--run"), "Put it first"),
        (("diff", probe, model, "--run", "--inputs", data), "holds its own inputs"),
        (("diff", probe, model, "--run", "--allow=weights"), "holds no model"),
        (("diff", model / "variables/variables", model, "--run"), "weights only"),
        (("diff", model / "fingerprint.pb", model, "--run"), "Give the model itself"),
        (("diff", model, model, "--run", "--tolerance=nan"), "finite number"),
        (("diff", model, model, "--run", "--min-agreement=95"), "from 0 to 1"),
        (
            ("diff", model, model, "--run", "--inputs", model / "saved_model.pb"),
            "format is unknown",
        ),
        (("diff", model, model, "--run", "--import=absent_layers"), "Cannot import"),
        (("diff", model, model, "--tolerance=0"), "Add --run"),
        (("diff", model, model, "--run", "--labels=y"), "Add --inputs"),
        (("diff", model, model, "--run", "--inputs", data, "--labels=y"), "no column or array"),
        (("diff", model, model, "--run", "--inputs", data, "--max-drop=0"), "no labels"),
    ]:
        run = cli(*arguments)
        assert run.code == 2 and words in run.err, (arguments, run)
    assert np.load(data)["x"].tolist() == [1.0]


def test_only_a_run_imports_tensorflow_or_numpy(model):
    code = """
import contextlib, sys
from tf_fingerprint_ext.cli.main import main
with contextlib.suppress(SystemExit):
    main(["--help"])
main(["diff", sys.argv[1], sys.argv[1]])
print(sorted({"tensorflow", "keras", "numpy"} & set(sys.modules)))
"""
    assert python(code, model).splitlines()[-1] == "[]"


def test_a_probe_of_version_2_as_it_was_released(tmp_path):
    probe = read_probe(RELEASE.parent / "2.0/probes/two_signatures.npz")
    main, halved = probe.recordings
    assert (main.signature, halved.signature, probe.pin) == ("serving_default", "halve", None)
    assert [sample.inputs["x"].tolist() for sample in halved.samples] == [[[1, 2]], [[4, 8]]]
    assert halved.samples[1].outputs["output_0"].tolist() == [[2, 4]]
    write_probe(probe, tmp_path / "again.npz")
    header = json.loads(np.load(tmp_path / "again.npz")["probe"].tobytes())
    assert header["version"] == 2 and header["signatures"][1] == {
        "signature": "halve",
        "tolerance": 0.0001,
        "generated": False,
        "batches": 2,
        "inputs": ["x"],
        "outputs": ["output_0"],
        "quantized": False,
        "steps": {},
        "ordered_inputs": False,
        "ordered_outputs": False,
    }
    arrays = dict(np.load(tmp_path / "again.npz"))
    del header["signatures"][1]
    arrays["probe"] = np.frombuffer(json.dumps(header).encode(), "u1")
    np.savez(tmp_path / "cut.npz", **arrays)
    with pytest.raises(UsageError, match="does not list 'signatures/1/inputs/0/0"):
        read_probe(tmp_path / "cut.npz")


def test_pairing():
    def paired(old, new):
        sides = (
            [TensorSpec(n.rstrip("*"), "float32", (None, 2 + n.count("*"))) for n in s.split()]
            for s in (old, new)
        )
        return pair_names(*sides, "outputs").names

    assert paired("a b", "b a") == {"a": "a", "b": "b"}
    assert paired("a b*", "c* d") == {"a": "d", "b": "c"}
    assert paired("a b", "output_0 output_1") == {"a": "output_0", "b": "output_1"}
    assert paired("dense dense_1", "dense_1 dense_2") == {"dense": "dense_1", "dense_1": "dense_2"}
    assert paired("a b", "b") == {"b": "b"}
    with pytest.raises(InconclusiveError, match="more than one way"):
        paired("a b", "c d")
