import pytest

from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.models.effect import Effect, denied_kinds

EVERY_KIND = {"file-read", "file-write", "python", "network", "unknown-op"}


@pytest.mark.parametrize(
    ("value", "kinds"),
    [
        ("all", EVERY_KIND),
        (["python", "all"], EVERY_KIND),
        ("python, network", {"python", "network"}),
        (iter(["file-read,python", "network"]), {"file-read", "python", "network"}),
    ],
)
def test_kinds_are_read(value, kinds):
    assert denied_kinds(value) == kinds


@pytest.mark.parametrize(
    "value", [None, "", " ", [], "python,", "files", "ALL", [None], True, b"all", b"", 0]
)
def test_a_value_that_names_no_kind_is_an_error(value):
    with pytest.raises(UsageError, match="Use 'all', or some of file-read"):
        denied_kinds(value)


def test_names_from_a_model_stay_text():
    effect = Effect("unknown-op", "Odd\x1b[2J", "the init op")
    assert str(effect) == "unknown-op: Odd\\x1b[2J in the init op"
    assert effect.to_dict() == {"kind": "unknown-op", "op": "Odd\x1b[2J", "where": "the init op"}
