"""Numbers from a CSV file's cells, as the vendor wrote them or as a spreadsheet saved them."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ge_prof.analysis._store.exports.rows import BadExport

AROUND = " \t\"'="
NUMBER = r"^[-+]?(\d{1,20}\.?\d{0,18}|\.\d{1,18})([eE][-+]?\d{1,2})?$"
THOUSANDS = r"^-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"


def _first(cells: Any, pattern: str, but: str = "$.") -> str | None:
    found = cells.filter(pc.match_substring_regex(cells, pattern))
    found = found.filter(pc.invert(pc.match_substring_regex(found, but)))
    return str(found[0]) if len(found) else None


def with_points(cells: Any) -> Any:
    return pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", ".")


def _plain(cells: Any, heading: str) -> Any:
    """The column as a whole says whether its commas are decimal."""
    if _first(cells, r"^-?[\d.]*\d,\d+([eE][-+]?\d+|%)?$", but=THOUSANDS):
        return with_points(cells)
    if (unsure := _first(cells, THOUSANDS)) and not _first(cells, r"\d\.\d|\d,\d{3},\d"):
        raise BadExport(
            f'the comma in "{unsure}", under {heading}, may be decimal or not; '
            "save the numbers with a decimal point and no other separator"
        )
    return pc.replace_substring(cells, ",", "")


def numbers(cells: Any, kind: Any, heading: str) -> Any:
    """A cell that holds no number gives null."""
    try:
        return cells.cast(kind)
    except pa.ArrowInvalid:
        cells = pc.replace_substring_regex(cells, r"[\s\p{Z}'’\"=]", "")
    cells = pc.replace_substring(_plain(cells, heading), "%", "e-2")
    cells = pc.if_else(pc.match_substring_regex(cells, NUMBER), cells, None)
    return cells.cast(kind, safe=False)


def thousandths(cells: Any, heading: str) -> Any:
    """Exactly, since a double cannot hold the nanoseconds of a date."""
    exact = numbers(pc.ascii_trim(cells, AROUND), pa.decimal128(30, 9), heading)
    scaled = pc.multiply(exact, pa.scalar(1000, pa.decimal128(4, 0)))
    return scaled.cast(pa.int64(), safe=False)
