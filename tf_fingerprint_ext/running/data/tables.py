"""Tables: CSV, TSV and Parquet files, and DataFrames. Messages give no value, and no header."""

import abc
import csv
import decimal
import io
import itertools
import warnings
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running.arrays import STRING, Batch, as_array, names_text, specs_text
from tf_fingerprint_ext.running.data.source import (
    UNNAMED,
    DataFile,
    MisfitError,
    Source,
    Specs,
    reading,
)
from tf_fingerprint_ext.running.data.string_sources import unzipped
from tf_fingerprint_ext.support import progress
from tf_fingerprint_ext.support.optional import library
from tf_fingerprint_ext.text import count, quoted

_CHUNK_CELLS = 2**18
_BLOCK_CHARACTERS = 2**20
_MISSING = ["", "NA", "N/A", "#N/A", "n/a", "NaN", "nan", "NULL", "null", "None"]
_ONE_TABLE = "Give one line of column names, and then one line for each row, with nothing else."
_QUOTE_IT = "Put each cell that has a quotation mark in quotation marks, and double those within."
_MATRIX = TensorSpec(UNNAMED.format(0), "float32", (None, None))


def _data_library(name: str) -> Any:
    lack = f"{name}, which is not installed. Install tf_fingerprint_ext with the extra [data]."
    library(name.partition(".")[0], "Reading a table", lack)
    return library(name, "Reading a table")


class Table(Source):
    """Columns go by their position. One with no name is an index or is empty, and is skipped."""

    def __init__(self, where: str, names: Sequence[object]) -> None:
        super().__init__(where)
        self._pandas = _data_library("pandas")
        self._names = [str(name).strip() for name in names]
        self._columns = [
            column
            for column, name in enumerate(self._names)
            if name and not name.startswith("Unnamed: ")
        ]
        self._chunk_rows = 2 ** max(5, (_CHUNK_CELLS // (len(names) + 1)).bit_length() - 1)

    @abc.abstractmethod
    def _frames(self, text_columns: Collection[int]) -> Iterator[Any]: ...

    def _find(self, name: str) -> int | None:
        found = [column for column in self._columns if self._names[column] == name]
        if not found:
            found = [c for c in self._columns if self._names[c].casefold() == name.casefold()]
        if len(found) > 1:
            raise UsageError(f"{self.where} has several columns {quoted(name)}. Keep only one.")
        return found[0] if found else None

    def has(self, name: str) -> bool:
        return self._find(name) is not None

    def chunks(self, specs: Specs, labels: Sequence[str]) -> Iterator[Batch]:
        label_columns = {name: self._find(name) for name in labels}
        plan = self._plan([_MATRIX] if specs is None else specs, label_columns.values())
        text_columns = []
        for spec, columns in plan.items():
            if spec.dtype == STRING:
                text_columns += columns
        first_row = 0
        for frame in self._frames(text_columns):
            if not len(frame):
                continue
            chunk = {}
            for spec, columns in plan.items():
                chunk[spec.name] = self._input(frame, spec, columns, first_row)
            for name, column in label_columns.items():
                chunk[name] = _labels(frame.iloc[:, column])
                self._require_heading(name, chunk[name])
            yield chunk
            first_row += len(frame)

    def _require_heading(self, name: str, labels: Array) -> None:
        """Raises if the name by which the labels were found is only the label of the first row."""

    def _plan(
        self, specs: Sequence[TensorSpec], label_columns: Collection[int | None]
    ) -> dict[TensorSpec, list[int]]:
        """The columns of each input: the one of its name, or else all that are left, in order."""
        plan = {}
        for spec in specs:
            column = self._find(spec.name)
            if column is not None and column not in label_columns and self._can_fill(spec):
                plan[spec] = [column]
        unmatched = [spec for spec in specs if spec not in plan]
        taken = {*label_columns, *itertools.chain(*plan.values())}
        rest = [column for column in self._columns if column not in taken]
        if not unmatched:
            return plan
        if len(unmatched) > 1 or (plan and _width(unmatched[0]) == 1):
            raise MisfitError(
                f"{self.where} has no column for {specs_text(unmatched)}. Give each column the "
                f"name of its input. {_ONE_TABLE}"
            )
        is_one_column_of_lists = len(rest) == 1 and self._has_lists(rest[0])
        fits = is_one_column_of_lists or _width(unmatched[0]) in (None, len(rest))
        if not rest or not fits:
            raise MisfitError(
                f"The model takes {specs_text(unmatched)}, but {self.where} has "
                f"{count(len(rest), 'column')} to fill it with. Name a column of labels with "
                f"--labels, and drop any other that is no input. {_ONE_TABLE}"
            )
        if len(rest) > 1:
            # Only a name that was looked for shows that the first line is no row of data.
            order = names_text([self._names[c] for c in rest]) if taken else "the table's columns"
            self.notes.append(f"The input {quoted(unmatched[0].name)} got {order}, in that order.")
        return {**plan, unmatched[0]: rest}

    def _can_fill(self, spec: TensorSpec) -> bool:
        """Whether one column is enough. The cells of a DataFrame or a Parquet file may be lists."""
        return _width(spec) in (None, 1) or self._has_lists(self._find(spec.name))

    def _has_lists(self, column: int | None) -> bool:
        return False

    def _input(self, frame: Any, spec: TensorSpec, columns: list[int], first_row: int) -> Array:
        if len(columns) == 1 and self._has_lists(columns[0]):
            with reading(self.where, "Give lists of one length."):
                return as_array(np.stack(frame.iloc[:, columns[0]].tolist()))
        if spec.dtype == STRING:
            vectors = [_texts(frame.iloc[:, column]) for column in columns]
        else:
            vectors = [self._numbers(frame.iloc[:, c], c, first_row) for c in columns]
        matrix = np.stack(vectors, axis=1)
        if spec.shape is not None and len(spec.shape) < 2:
            return matrix[:, 0]
        if spec.shape is not None and len(spec.shape) > 2 and None not in spec.shape[1:]:
            return matrix.reshape(len(matrix), *(size or 0 for size in spec.shape[1:]))
        return matrix

    def _numbers(self, cells: Any, column: int, first_row: int) -> Array:
        numbers = cells
        if cells.dtype.kind not in "biuf":
            numbers = self._pandas.to_numeric(cells.astype(object), errors="coerce")
            is_wrong = (numbers.isna() & cells.notna()).to_numpy()
            if is_wrong.any():
                raise UsageError(
                    f"In {self.where}, row {first_row + is_wrong.argmax()} of column {column}, "
                    "both counted from 0, is not a number. Write numbers with a decimal point, "
                    f"and with no thousands separator or unit. {_ONE_TABLE}"
                )
        is_empty = numbers.isna().to_numpy()
        if not is_empty.any():
            return np.asarray(numbers.to_numpy(getattr(numbers.dtype, "numpy_dtype", None)))
        note = f"Column {column}, counted from 0, has empty cells, which were given as NaN."
        if note not in self.notes:
            self.notes.append(note)
        return np.asarray(numbers.to_numpy(float, na_value=np.nan))


def _width(spec: TensorSpec) -> int | None:
    """How many values a row of this input has, if the model says."""
    if spec.shape is None or None in spec.shape[1:]:
        return None
    return int(np.prod([size or 0 for size in spec.shape[1:]]))


def _texts(cells: Any) -> Array:
    filled = cells.astype(object).where(cells.notna(), "")
    return as_array([cell if isinstance(cell, bytes) else str(cell).strip() for cell in filled])


def _labels(cells: Any) -> Array:
    values = cells.astype(object).where(cells.notna(), np.nan).tolist()
    if any(isinstance(value, (str, bytes)) for value in values):
        return _texts(cells)
    if any(isinstance(value, decimal.Decimal) for value in values):
        return np.array(values, float)
    return np.array(values)


def _holds_lists(cells: Any) -> bool:
    return len(cells) > 0 and isinstance(cells.iloc[0], (list, np.ndarray))


class Frame(Table):
    def __init__(self, frame: Any, where: str) -> None:
        super().__init__(where, list(frame.columns))
        self._frame = frame

    def _has_lists(self, column: int | None) -> bool:
        return _holds_lists(self._frame.iloc[:, column])

    def _frames(self, text_columns: Collection[int]) -> Iterator[Any]:
        for start in range(0, len(self._frame), self._chunk_rows):
            yield self._frame.iloc[start : start + self._chunk_rows]


class ParquetFile(Table):
    def __init__(self, file: DataFile) -> None:
        self._file = file
        self._parquet = _data_library("pyarrow.parquet")
        with reading(file.where), file.open() as opened:
            self._schema = self._parquet.ParquetFile(opened).schema_arrow
        index = (self._schema.pandas_metadata or {}).get("index_columns", ())
        super().__init__(file.where, ["" if n in index else n for n in self._schema.names])

    def _has_lists(self, column: int | None) -> bool:
        return bool(self._schema.field(column).type.num_fields)

    def _frames(self, text_columns: Collection[int]) -> Iterator[Any]:
        with reading(self.where), self._file.open() as opened:
            table = self._parquet.ParquetFile(opened, buffer_size=2**20, pre_buffer=False)
            advance, size = progress.meter(self._file.size()), self._file.size()
            for batch in table.iter_batches(self._chunk_rows):
                yield batch.to_pandas(ignore_metadata=True)
                advance(size * len(batch) // table.metadata.num_rows)


class CsvFile(Table):
    def __init__(self, file: DataFile) -> None:
        self._file = file
        with reading(file.where, _ONE_TABLE), file.open() as opened, unzipped(opened) as content:
            text = io.TextIOWrapper(content, "utf-8-sig", newline="")
            first_line = next((line for line in text if line.strip()), "")
            self._delimiter = _delimiter(first_line, file.name)
            text.seek(0)
            names = self._first_record(text)
        if not names:
            raise UsageError(f"{file.where} is empty. {_ONE_TABLE}")
        names[0] = names[0].removeprefix("# ")  # As `numpy.savetxt` writes it.
        self._has_header = not _is_row_of_numbers(names)
        super().__init__(file.where, names if self._has_header else range(len(names)))
        if not self._has_header:
            self.notes.append("The table's first line holds numbers, and was taken for a row.")

    def has(self, name: str) -> bool:
        """A number among words is a value of a first row, and names no column."""
        is_numbered = all(self._names[column].isdigit() for column in self._columns)
        return super().has(name) and (is_numbered or not _is_number(name))

    def _require_heading(self, name: str, labels: Array) -> None:
        if labels.dtype == object and name.encode() in labels.tolist():
            raise UsageError(
                f"{self.where} seems to start with a row, since --labels names one of the labels. "
                f"{_ONE_TABLE}"
            )

    def _require_paired_quotes(self, text: io.TextIOWrapper) -> None:
        """pandas drops a stray quotation mark, and joins all rows up to the next into one cell."""
        if not any('"' in block for block in iter(lambda: text.read(_BLOCK_CHARACTERS), "")):
            return
        text.seek(0)
        records = csv.reader(text, delimiter=self._delimiter, skipinitialspace=True, strict=True)
        line = 1
        try:
            for record in records:
                if records.line_num > line and self._holds_other_rows(record):
                    raise csv.Error
                line = records.line_num + 1
        except csv.Error:
            raise UsageError(
                f"In {self.where}, the row in line {line} has a stray quotation mark, or a cell of "
                f"more than {csv.field_size_limit():,} characters. {_QUOTE_IT}"
            ) from None

    def _holds_other_rows(self, record: list[str]) -> bool:
        """For a record of several lines. A text may well have commas, but seldom tabs."""
        return self._delimiter == "\t" and (len(record) == 1 or "\t" in "".join(record))

    def _first_record(self, text: io.TextIOWrapper) -> list[str]:
        records = csv.reader(text, delimiter=self._delimiter, skipinitialspace=True)
        return next((record for record in records if "".join(record).strip()), [])

    def _frames(self, text_columns: Collection[int]) -> Iterator[Any]:
        # pandas cuts some rows that are too long without a word, so it gets a column to spare.
        spare = len(self._names)
        numeric_columns = set(range(spare + 1)).difference(text_columns)
        advance, done = progress.meter(self._file.size()), 0
        with (
            reading(self.where, _ONE_TABLE),
            self._file.open() as opened,
            unzipped(opened) as content,
        ):
            text = io.TextIOWrapper(content, "utf-8-sig", newline="")
            self._require_paired_quotes(text)
            text.seek(0)
            if self._has_header:
                self._first_record(text)
            frames = self._pandas.read_csv(
                text,
                sep=self._delimiter,
                names=range(spare + 1),
                index_col=False,
                skipinitialspace=True,
                dtype=dict.fromkeys(text_columns, str),
                keep_default_na=False,
                na_values=dict.fromkeys(text_columns, ("",))
                | dict.fromkeys(numeric_columns, _MISSING),
                chunksize=self._chunk_rows,
                low_memory=False,
            )
            while (frame := _next_frame(frames)) is not None:
                if frame[spare].notna().any():
                    raise ValueError("a row has more cells than the first line")
                yield frame.dropna(how="all")
                advance(opened.tell() - done)
                done = opened.tell()


def _next_frame(frames: Iterator[Any]) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns of long rows, which the caller refuses.
        return next(frames, None)


def _delimiter(first_line: str, file_name: str) -> str:
    try:
        return csv.Sniffer().sniff(first_line, ",;\t|").delimiter
    except csv.Error:  # There is one column.
        return "\t" if file_name.removesuffix(".gz").endswith(".tsv") else ","


def _is_row_of_numbers(cells: list[str]) -> bool:
    """pandas names the columns 0, 1, 2 and so on, unless it is given names."""
    filled = [cell for cell in cells if cell]
    has_index = len(cells) > 1 and not cells[0]
    if (len(filled) > 1 or has_index) and filled == [str(number) for number in range(len(filled))]:
        return False
    return bool(filled) and all(map(_is_number, filled))


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
