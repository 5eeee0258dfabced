"""What changed on the devices between two runs, for a terminal."""

from __future__ import annotations

from typing import Any

from ge_prof.cli._views.plain import duration
from ge_prof.cli._views.tables import BRIEF_OPERATOR, ENGINE, TYPE, Column, Row, title
from ge_prof.cli._views.terminal import print_table

MOST_ROWS = 10
OLD, NEW = (Column(side.title(), f"{side}_ns", duration) for side in ("old", "new"))
CHANGE = Column("Change", "percent", "{:+.1f}%".format)
COUNTS = [Column(f"{x.title()} count", f"{x}_count", "{:,.6g}".format) for x in ("old", "new")]
SCALES = {"run": "in one run", "device": "in each whole capture"}


def _shown(row: Row) -> Row:
    old, new = row["old_ns"], row["new_ns"]
    name = {"name": f"{row['name']} (AI CPU)"} if row.get("on_ai_cpu") else {}
    return row | name | {"percent": 100 * (new - old) / old if old and new else None}


def print_device_changes(changes: dict[str, Any]) -> None:
    recounted = [x for x in changes["operators"] if x["old_count"] != x["new_count"]]
    types = changes["types"] if any(row["type"] for row in changes["types"]) else []
    for name, columns, rows in (
        ("On the device", [Column("Time", "measure"), OLD, NEW, CHANGE], changes["times"]),
        ("Operators by type", [TYPE, ENGINE, *COUNTS, OLD, NEW, CHANGE], types),
        ("Operators that ran more or less often", [BRIEF_OPERATOR, *COUNTS, OLD, NEW], recounted),
        ("New operators", [BRIEF_OPERATOR, COUNTS[1], NEW], changes["new_operators"]),
        ("Operators that are gone", [BRIEF_OPERATOR, COUNTS[0], OLD], changes["gone_operators"]),
    ):
        heading = title(f"{name}, {SCALES[changes['per']]}", MOST_ROWS, len(rows))
        print_table(heading, columns, list(map(_shown, rows[:MOST_ROWS])))
