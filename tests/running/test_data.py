"""Data as people have it. Nothing here needs TensorFlow."""

import decimal
import gzip

import numpy as np
import pytest

from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running.data.feeding import feed
from tf_fingerprint_ext.running.data.opening import open_source, with_labels

VECTOR = [TensorSpec("x", "float32", (None, 2))]
NAMED = [TensorSpec("zip", "string", (None, 1)), TensorSpec("age", "int64", (None,))]
CLEAN = "a,b,y\n1.5,2,0\n3,4,1\n"


def read(inputs, specs, labels=None):
    chunks = list(feed(with_labels(open_source(inputs), inputs, labels), specs))
    merged = [chunk.inputs | chunk.labels for chunk in chunks]
    return {name: np.concatenate([m[name] for m in merged]).tolist() for name in merged[0]}


@pytest.fixture
def table(tmp_path):
    pytest.importorskip("pandas")

    def write(content, name="rows.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        "\n" + CLEAN + ",,\n\n",
        ",a,b,Y\n0,1.5,2,False\n1,3,4,True\n",
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_a_table_as_people_save_it(table, text):
    assert read(table(text), VECTOR, "y") == {"x": [[1.5, 2], [3, 4]], "y": [0, 1]}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a;b;y\n1;2;0\n777,5;2;0\n", "row 1 of column 0, both counted from 0, is not a number"),
        ("a,b,y\n1,777,2,0\n", "more cells than the first line"),
        ("a,b,c,y\n777,2,3,0\n", r"takes 'x' float32\[\?, 2\], but .* has 3 columns"),
        ("a,b,y,y\n777,2,0,1\n", "several columns 'y'"),
        ("Holdout 777\n" + CLEAN, "no title above them"),
        (CLEAN.encode("utf-16"), "not text in UTF-8"),
        ("a,b,y\n", "no inputs"),
    ],
)
def test_a_wrong_table_is_told_why_without_its_values(table, text, words, tmp_path):
    with pytest.raises(UsageError, match=words) as raised:
        read(table(text), VECTOR, "y")
    assert "777" not in str(raised.value).replace(str(tmp_path), "")


def test_columns_go_by_name_and_text_stays_text(table, tmp_path):
    import pandas

    expected = {"zip": [[b"007"], [b"NA"]], "age": [30, 40]}
    assert read(table("age,unused,zip\n30,x,007\n40,y,NA\n"), NAMED) == expected
    frame = pandas.DataFrame({"age": [30, 40], "zip": ["007", "NA"]}, index=[5, 9])
    frame.to_parquet(tmp_path / "rows.parquet")
    assert read(frame, NAMED) == read(tmp_path / "rows.parquet", NAMED) == expected
    pandas.DataFrame({"x": [[1, 2], [3, 4]], "other": [0, 1]}).to_parquet(tmp_path / "l.parquet")
    assert read(tmp_path / "l.parquet", VECTOR) == read(table("1,2\n3,4\n"), VECTOR)
    with pytest.raises(UsageError, match="has no column for 'age' int64"):
        read(table("years,zip\n30,007\n"), NAMED)


def test_arrays_lines_and_a_file_of_labels(tmp_path):
    x, expected = np.array([[1, 2], [3, 4]]), {"x": [[1, 2], [3, 4]], "y": [0, 1]}
    np.savez_compressed(tmp_path / "a.npz", features=x, y=[0, 1], ids=[7, 8])
    np.save(tmp_path / "by_column.npy", np.asfortranarray(x))
    (tmp_path / "y.txt").write_text("0\n1\n")
    assert read(tmp_path / "a.npz", VECTOR, "y") == expected
    assert read(tmp_path / "by_column.npy", VECTOR, tmp_path / "y.txt") == expected
    (tmp_path / "lines.txt").write_bytes(b"\xef\xbb\xbfa, b\r\n\r\nc")
    assert read(tmp_path / "lines.txt", NAMED[:1]) == {"zip": [[b"a, b"], [b""], [b"c"]]}


def test_a_large_file_comes_in_chunks(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((2**19 + 1, 2), "float32"))
    data = with_labels(open_source(tmp_path / "a.npy"), None, None)
    assert [len(chunk.inputs["x"]) for chunk in feed(data, VECTOR)] == [2**19, 1]


def test_a_folder_of_images(tmp_path):
    pillow = pytest.importorskip("PIL.Image")
    for name, grey in (("dog", 200), ("cat", 10)):
        (tmp_path / name).mkdir()
        pillow.new("L", (5, 3), grey).save(tmp_path / name / "1.png")
    found = read(tmp_path, [TensorSpec("x", "float32", (None, 1, 1, 3))], tmp_path)
    assert found == {"x": [[[[10] * 3]], [[[200] * 3]]], "<labels>": [0, 1]}
    with pytest.raises(UsageError, match="holds images, but the model takes 'x'"):
        read(tmp_path, VECTOR)


@pytest.mark.parametrize(
    ("takes", "given", "calls"),
    [
        ((None, 2), (40, 2), [(40, 2)]),
        ((1, 2), (3, 2), [(3, 2)]),
        ((3,), (3,), [(3,)]),
        ((None,), (2, 100), [(100,), (100,)]),
        ((), (2,), [(), ()]),
        ((None, 4, 4, 1), (2, 4, 4), [(2, 4, 4, 1)]),
    ],
)
def test_rows_become_calls(takes, given, calls):
    data = with_labels(open_source(np.zeros(given)), None, None)
    found = [rows.inputs["x"] for rows in feed(data, [TensorSpec("x", "float32", takes)])]
    assert [(array.shape, array.dtype) for array in found] == [(s, "float32") for s in calls]


@pytest.mark.parametrize("given", [[[1, 2, 3]], [[1.5, 2]], [["a", "b"]], [[2**40, 1]]])
def test_wrong_inputs_are_told_what_is_expected(given):
    with pytest.raises(UsageError, match=r"but the model takes 'x' int32\[\?, 2\]"):
        read(given, [TensorSpec("x", "int32", (None, 2))])


@pytest.mark.parametrize(
    ("text", "labels", "words"),
    [
        ("secret,1\na,0\nb,1\n", "1", "must start with its column names"),
        ("secret,spam\na,ham\nb,spam\n", "spam", "seems to start with a row"),
        ('zip\ty\na\t0\n"secret\t1\n"b\t0\n', "y", "line 3 has a stray quotation mark"),
        ('zip\ty\n"secret\t1\nb"\t0\n', "y", "line 2 has a stray quotation mark"),
        ('zip,y\n"secret,1\n"b,0\n', "y", "line 2 has a stray quotation mark"),
    ],
)
def test_no_row_of_text_is_lost(table, text, labels, words):
    with pytest.raises(UsageError, match=words) as raised:
        read(table(text), NAMED[:1], labels)
    assert "secret" not in str(raised.value)


def test_a_quoted_cell_may_have_quotes_and_lines(table):
    found = read(table('zip\ty\n"a ""b""\nc"\t0\n5" disk\t1\n'), NAMED[:1], "y")
    assert found == {"zip": [[b'a "b"\nc'], [b'5" disk']], "y": [0, 1]}


def test_data_as_libraries_write_it(table, tmp_path):
    import pandas

    x = [[1, 2], [3, 4]]
    expected = {"x": x, "y": [0, 1]}
    np.savez(tmp_path / "a.npz", features=x, y=[0, 1], meta={"a": 1})
    frame = pandas.DataFrame({"features": x, "y": [decimal.Decimal(0), decimal.Decimal(1)]})
    frame.to_parquet(tmp_path / "a.parquet")
    for path in (tmp_path / "a.npz", tmp_path / "a.parquet", table("# y,a,b\n0,1,2\n1,3,4\n")):
        assert read(path, VECTOR, "y") == expected
    assert read(x, VECTOR, table("0\n1\n\n", "y.txt")) == expected
    assert read(x, VECTOR, table(",0\n0,0\n1,1\n", "y.csv")) == {"x": x, "y": [[0], [1]]}
    np.savez(tmp_path / "b.npz", features=np.array(x, object), y=[0, 1])
    with pytest.raises(UsageError, match="holds pickled objects"):
        read(tmp_path / "b.npz", VECTOR, "y")
    with pytest.raises(UsageError, match="is a folder of Parquet files"):
        read(tmp_path, VECTOR)


def test_no_class_of_images_is_lost(tmp_path):
    pillow = pytest.importorskip("PIL.Image")
    root, takes = tmp_path / "images", [TensorSpec("x", "float32", (None, 1, 1, 1))]
    for folder in (root / "a", root / "__MACOSX", tmp_path / "elsewhere"):
        folder.mkdir(parents=True)
        pillow.new("L", (2, 2)).save(folder / "1.jfif")
    (root / "b").symlink_to(tmp_path / "elsewhere")
    assert read(root, takes, root)["<labels>"] == [0, 1]
    (root / "c").mkdir()
    with pytest.raises(UsageError, match=r"The subfolder 'c' of .* has no image"):
        read(root, takes, root)
    pillow.new("I;16", (2, 2), 4000).save(root / "c/1.png")
    with pytest.raises(UsageError, match="more than 8 bits"):
        read(root, takes, root)
    (root / "c/loop").symlink_to(root)
    with pytest.raises(UsageError, match="a link leads back"):
        read(root, takes, root)
