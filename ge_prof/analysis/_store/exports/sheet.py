"""op_summary.csv and kernel_details.csv, also as a spreadsheet has saved them."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ge_prof.analysis._columns.parallel import ahead
from ge_prof.analysis._store.exports.numbers import numbers, thousandths, with_points
from ge_prof.analysis._store.exports.rows import TENSORS, TEXTS, BadExport, column_of

SAMPLE_SIZE, MAX_TITLE_LINES, BLOCK_SIZE = 1 << 16, 20, 6 << 20
LATE = ("context", "cube_utilization", *TENSORS)
DELIMITERS, ABSENT = ",;\t|", ["", "N/A"]
NO_HEADINGS = (
    "it lacks the headings of op_summary or kernel_details: a name, a start and a duration"
)
# A spreadsheet shows a start as 1.73641E+15, and saves what it shows.
ROUNDED = re.compile(r"\d[.,]?\d{0,13}E\+\d+", re.IGNORECASE)
SPELT_OUT = re.compile(r"\d{6,10}0{6,}([.,]0*)?")  # the same, opened again and shown in full


class Sheet:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.left_out = 0  # rows with no start or no duration, in the latest reading
        with path.open("rb") as file:
            sample = file.read(SAMPLE_SIZE)
        self._encoding = json.detect_encoding(sample).removesuffix("-sig")
        lines = re.split(r"\r\n|\r|\n", sample.decode(self._encoding, "replace"))
        self._find_headings([line.replace("\0", "") for line in lines[:MAX_TITLE_LINES]])
        start = self._places.get("start", self._places.get("bare_start", 0))
        rows = csv.reader(lines[self._skipped : -1][:MAX_TITLE_LINES], delimiter=self._delimiter)
        try:
            starts = [cell.strip() for row in rows for cell in row[start : start + 1]]
        except csv.Error as error:
            raise BadExport(f"not read as CSV: {error}") from None
        is_spelt_out = len(starts) > 1 and len(set(starts)) == 1 and SPELT_OUT.fullmatch(starts[0])
        self.has_start_times = not (is_spelt_out or any(map(ROUNDED.fullmatch, starts)))
        self._has_decimal_commas = any(re.search(r"\d{4},\d", start) for start in starts)
        # The oldest heading has no unit. It was whole nanoseconds, and then microseconds.
        self._is_in_ns = "start" not in self._places and not re.search("[.,]", "".join(starts))

    def _find_headings(self, lines: list[str]) -> None:
        for self._skipped, line in enumerate(lines, 1):
            for self._delimiter in DELIMITERS:
                self._headings = next(csv.reader([line], delimiter=self._delimiter), [])
                found = list(enumerate(map(column_of, self._headings)))
                self._places = {name: place for place, name in reversed(found) if name}
                names = {name.removeprefix("bare_") for name in self._places}
                if {"name", "start", "duration"} <= names:
                    return
        raise BadExport(NO_HEADINGS)

    @property
    def columns(self) -> set[str]:
        return set(self._places)

    def _padded(self, lines: list[str], places: dict[str, int]) -> Any:
        """Rows with too few or too many cells. The last cell of a short one may have been cut, and
        where the vendor has left one out, the counters after it are in the wrong columns."""
        places = {
            name: place for name, place in places.items() if name not in LATE and " " not in name
        }
        rows = [next(csv.reader([line], delimiter=self._delimiter), []) for line in lines]
        width = len(self._headings)
        rows = [row[: len(row) - (len(row) < width)] + [""] * width for row in rows]
        cells = {name: [row[place] for row in rows] for name, place in places.items()}
        cells["name"] = [name or line for name, line in zip(cells["name"], lines)]
        return pa.table(
            {x: pa.array([cell or None for cell in own], pa.string()) for x, own in cells.items()}
        )

    def _blocks(self) -> Iterator[bytes]:
        """Of whole lines. pyarrow's own reader of streams calls back from threads of its own, and
        can then hang as Python exits."""
        with self.path.open(encoding=self._encoding, errors="replace") as file:
            for _ in range(self._skipped):
                file.readline()
            while text := file.read(BLOCK_SIZE) + file.readline(BLOCK_SIZE):
                yield text.encode()

    def _rows(self, places: dict[str, int], block: bytes) -> list[tuple[Any, int]]:
        ragged: list[str] = []

        def put_by(row: Any) -> str:
            ragged.extend([row.text] if row.text.strip(f" \t\x1a{self._delimiter}") else [])
            return "skip"

        reading = pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=len(block) + 1,
            column_names=list(map(str, range(len(self._headings)))),
        )
        parsing = pyarrow.csv.ParseOptions(delimiter=self._delimiter, invalid_row_handler=put_by)
        converting = pyarrow.csv.ConvertOptions(
            column_types={str(place): pa.string() for place in places.values()},
            include_columns=list(map(str, places.values())),
            null_values=ABSENT,
            strings_can_be_null=True,
            check_utf8=False,
        )
        whole = pyarrow.csv.read_csv(pa.BufferReader(block), reading, parsing, converting)
        tables = [whole.rename_columns(list(places)), self._padded(ragged, places)]
        return [self._converted(cells) for cells in tables if len(cells)]

    def _converted(self, cells: Any) -> tuple[Any, int]:
        columns = {}
        for name in cells.column_names:
            column, heading = (
                cells[name].combine_chunks(),
                self._headings[self._places[name]].strip(),
            )
            if self._has_decimal_commas and name not in (*TEXTS, "model"):
                column = with_points(column)
            if name.endswith("start"):
                ns = (
                    numbers(column, pa.int64(), heading)
                    if self._is_in_ns
                    else thousandths(column, heading)
                )
                columns["start_ns"] = ns
            elif name in TEXTS or name == "model":
                columns[name] = column
            else:
                columns[name] = numbers(column, pa.float64(), heading)
        columns["duration_ns"] = pc.round(pc.multiply(columns.pop("duration"), 1000))
        is_task = pc.and_(*(pc.greater_equal(columns[x], 0) for x in ("start_ns", "duration_ns")))
        rows = pa.table(columns)
        if pc.all(is_task, skip_nulls=False).as_py():
            return rows, 0
        others = rows["name"].filter(pc.invert(is_task.fill_null(False)))
        names = [(name or "").strip() for name in others.to_pylist()]
        return rows.filter(is_task), sum(bool(x) and column_of(x) != "name" for x in names)

    def tasks(self, with_tensors: bool) -> Iterator[Any]:
        self.left_out = 0
        places = {x: n for x, n in self._places.items() if with_tensors or x not in TENSORS}
        try:
            for found in ahead(partial(self._rows, places), self._blocks()):
                self.left_out += sum(count for _, count in found)
                yield from (rows for rows, _ in found)
        except (pa.ArrowException, UnicodeError, csv.Error) as error:
            raise BadExport(f"not read as CSV: {str(error)[:200]}") from None
