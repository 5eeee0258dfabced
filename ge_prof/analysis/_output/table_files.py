"""Writes a table as CSV or Parquet, a batch at a time."""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ge_prof.analysis._columns.parallel import ahead
from ge_prof.analysis._columns.table import (
    ROWS_PER_CHUNK,
    Array,
    Table,
    Text,
    gathered,
    optional_columns,
    stored,
    without,
)
from ge_prof.analysis._output.lines import Labels, Numbers, render
from ge_prof.analysis._tables.definition import SOURCE

FORMULA_STARTS = tuple("=+-@＝＋－＠")
CELLS_PER_GROUP = 6 * ROWS_PER_CHUNK  # of Parquet's rows
LINE_END = "\r\n"


def _chunks(batches: Iterable[Table], rows: int) -> Iterator[Table]:
    for batch in gathered(batches, rows):
        count = max(len(batch) // rows, 1)
        size = -(-len(batch) // count)
        yield from (batch[start : start + size] for start in range(0, len(batch), size))


def cell(text: str | None) -> bytes:
    """An apostrophe in front keeps a spreadsheet from running text as a formula."""
    if not text:
        return b""
    if text.isidentifier():
        return text.encode()
    is_risky = text.lstrip().startswith(FORMULA_STARTS) or text[0] in "\t\r\n"
    csv.writer(line := io.StringIO()).writerow([f"'{text}" if is_risky else text])
    return line.getvalue().removesuffix(LINE_END).encode(errors="replace")


def _six_places(column: Array) -> list[Labels | Numbers]:
    """A negative one is not known."""
    is_known = column >= 0
    upper, lower = np.divmod(np.rint(np.clip(column, 0, 1e12) * 1e6).astype(np.int64), 1000)
    digits = [b"", *(b"%03d" % n for n in range(1000))]
    return [Numbers(upper, is_known, thousandths=True), Labels((lower + 1) * is_known, digits)]


def _csv_lines(table: Table) -> list[bytes]:
    fields: list[bytes | Labels | Numbers] = []
    for name in table.columns:
        column = stored(table, name)
        if isinstance(column, Text):
            column = column.trimmed()
            fields.append(Labels(column.codes, list(map(cell, column.labels))))
        elif column.dtype == bool:
            fields.append(Labels(column.view(np.uint8), [b"False", b"True"]))
        elif column.dtype.kind == "f":
            fields += _six_places(column)
        else:
            fields.append(Numbers(column, column >= 0 if name in optional_columns(table) else None))
        fields.append(b",")
    return render(len(table), [*fields[:-1], LINE_END.encode()])


def _put_mark_in_front(path: Path) -> None:
    """In place, since the path may be a link."""
    with path.open("r+b") as file:
        carried = codecs.BOM_UTF8
        while piece := file.read(1 << 20):
            file.seek(-len(piece), os.SEEK_CUR)
            file.write((moved := carried + piece)[: len(piece)])
            carried = moved[len(piece) :]
        file.write(carried)


def write_csv(blank: Table, batches: Iterable[Table], path: Path) -> None:
    chunks = _chunks((without(batch, *SOURCE) for batch in batches), ROWS_PER_CHUNK // 4)
    pieces = itertools.chain.from_iterable(ahead(_csv_lines, chunks))
    write_lines(without(blank, *SOURCE).columns, pieces, path)


def write_lines(headings: list[str], pieces: Iterator[bytes], path: Path) -> None:
    """With a byte-order mark only where there is text that Excel would misread without one.
    A pipe cannot be given one afterwards."""
    with path.open("wb") as file:
        can_mark = path.is_file()
        file.write((",".join(headings) + LINE_END).encode())
        for piece in pieces:
            file.write(piece)
            if can_mark and not piece.isascii():
                break
        else:
            return
    _put_mark_in_front(path)
    with path.open("ab") as file:
        file.writelines(pieces)


def _arrow(table: Table) -> Any:
    import pyarrow

    columns = {}
    for name in table.columns:
        column = stored(table, name)
        if isinstance(column, Text):
            column = column.trimmed()
            labels = [label and label.encode(errors="replace") for label in column.labels]
            columns[name] = pyarrow.array(labels, pyarrow.large_string()).take(column.codes.copy())
        else:
            columns[name] = pyarrow.array(
                column.copy(), mask=column < 0 if name in optional_columns(table) else None
            )
    return pyarrow.table(columns)


def write_parquet(blank: Table, batches: Iterable[Table], path: Path) -> None:
    import pyarrow.parquet

    texts = [name for name in blank.columns if isinstance(stored(blank, name), Text)]
    with pyarrow.parquet.ParquetWriter(path, _arrow(blank).schema, use_dictionary=texts) as file:
        for chunk in ahead(_arrow, _chunks(batches, CELLS_PER_GROUP // len(blank.columns)), most=2):
            file.write_table(chunk)
