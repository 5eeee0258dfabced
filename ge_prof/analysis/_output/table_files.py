"""Writes a table as CSV or Parquet."""

from __future__ import annotations

import csv
from pathlib import Path

from ge_prof._errors import Error
from ge_prof.analysis._columns.table import (
    ROWS_PER_CHUNK,
    Table,
    Text,
    extend,
    optional_columns,
    stored,
)

FORMULA_STARTS = tuple("=+-@＝＋－＠")


def _inert(text: str | None) -> str | None:
    """An apostrophe in front keeps a spreadsheet from running text as a formula."""
    risky = text and (text.lstrip().startswith(FORMULA_STARTS) or text[0] in "\t\r\n")
    return f"'{text}" if risky else text


def write_csv(table: Table, path: Path) -> None:
    """With a byte-order mark only where there is text that Excel would misread without one."""
    texts = {
        name: column for name in table.columns if isinstance(column := stored(table, name), Text)
    }
    is_ascii = all(
        label is None or label.isascii() for text in texts.values() for label in text.labels
    )
    table = extend(
        table, **{n: Text(t.codes, list(map(_inert, t.labels))) for n, t in texts.items()}
    )
    with path.open(
        "w", encoding="utf-8" if is_ascii else "utf-8-sig", errors="replace", newline=""
    ) as file:
        writer = csv.writer(file)
        writer.writerow(table.columns)
        for start in range(0, len(table), ROWS_PER_CHUNK):
            writer.writerows(zip(*table[start : start + ROWS_PER_CHUNK].as_dict().values()))


def write_parquet(table: Table, path: Path) -> None:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise Error("Parquet needs pyarrow: install ge_prof's parquet extra") from None
    columns = {}
    for name in table.columns:
        column = stored(table, name)
        if isinstance(column, Text):
            labels = [label and label.encode(errors="replace") for label in column.labels]
            columns[name] = pyarrow.array(labels, pyarrow.large_string()).take(column.codes.copy())
        else:
            columns[name] = pyarrow.array(
                column.copy(), mask=column < 0 if name in optional_columns(table) else None
            )
    pyarrow.parquet.write_table(pyarrow.table(columns), path)
