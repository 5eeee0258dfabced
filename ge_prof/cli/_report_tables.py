"""The report's tables, as the terminal and the page both show them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ge_prof.analysis._output.compare import NO_MODEL
from ge_prof.analysis._store.selection import shown
from ge_prof.cli._plain import UNKNOWN, duration, printable, size

MAX_CELL = 200
NOT_OM_SUFFIXES = (".onnx", ".ort")  # that these are not OM files is no news

Row = dict[str, Any]
Shape = Callable[[list[Row]], list[Row]]


@dataclass(frozen=True)
class Column:
    """`show` formats a number; without it the column holds text."""

    heading: str
    key: str
    show: Callable[[Any], str] | None = None

    def cell(self, row: Row) -> str:
        value = row[self.key]
        text = UNKNOWN if value is None else self.show(value) if self.show else str(value)
        return printable(text if len(text) <= MAX_CELL else text[:MAX_CELL] + "…")


def filled(columns: list[Column], rows: list[Row]) -> list[Column]:
    return [column for column in columns if any(row[column.key] is not None for row in rows)]


MODEL = Column("Model", "model")
COUNT = Column("Count", "count", "{:,}".format)
TOTAL = Column("Total", "total_ns", duration)
ON_DEVICE = Column("On device", "device_total_ns", duration)
SHARE = Column("Share", "share", "{:.1%}".format)
SPREAD = [Column(name, f"{name.lower()}_ns", duration) for name in ("p50", "p99", "Max")]

LOADS = [
    Column("Host", "host"),
    Column("Pid", "pid", str),
    Column("Model", "name"),
    Column("Size", "size", size),
    Column("SoC", "soc"),
    Column("Device", "device", str),
    Column("Time", "duration_ns", duration),
    Column("Result", "outcome"),
]
DEVICE_OPENS = [LOADS[1], LOADS[5], Column("Call", "call"), LOADS[6], Column("Result", "result")]
EXECUTIONS = [MODEL, COUNT, TOTAL, *SPREAD]
MODELS = [
    MODEL,
    Column("Operator tasks", "tasks", "{:,}".format),
    Column("Their total", "total_ns", duration),
    Column("Runs", "iterations", "{:,}".format),
    *(Column(f"Run {column.heading.lower()}", column.key, duration) for column in SPREAD),
]
OPS = [Column("Operator", "name"), Column("Type", "type"), COUNT, TOTAL, SHARE, SPREAD[0]]
TASKS = [Column("Kind", "type"), COUNT, TOTAL, *SPREAD]
MARKERS = [Column("Domain", "domain"), Column("Text", "name"), COUNT, TOTAL, *SPREAD[:2], ON_DEVICE]
APIS = [Column("Level", "level"), Column("Name", "name"), COUNT, TOTAL, *SPREAD[:2]]


def load_rows(loads: list[Row], most: int) -> list[Row]:
    """If there are too many: the failures, then the latest."""
    many_hosts = len({load["host"] for load in loads}) > 1
    kept = sorted(loads, key=lambda load: (load["result"] != "ok", load["start_ns"]))[-most:]
    rows = []
    for load in sorted(kept, key=lambda load: load["start_ns"]):
        note = None if (load["path"] or "").endswith(NOT_OM_SUFFIXES) else load["note"]
        outcome = load["result"] + (f": {load['error']}" if load["error"] else "")
        cells = {
            "host": load["host"] if many_hosts else None,
            "name": load["name"] or load["model_id"],
        }
        rows.append(load | cells | {"outcome": outcome + (f" ({note})" if note else "")})
    return rows


def model_rows(entries: list[Row]) -> list[Row]:
    return [
        row | {"model": row["model"] or NO_MODEL, "iterations": row.get("iterations") or None}
        for row in entries
    ]


def op_rows(ops: list[Row], model: Row, most: int) -> list[Row]:
    own = [op for op in ops if op["model"] == model["model"]][:most]
    return [op | {"share": op["total_ns"] / max(model["total_ns"], 1)} for op in own]


def marker_rows(markers: list[Row]) -> list[Row]:
    """Marks have no duration to show."""
    return [
        row if row["max_ns"] else row | {c.key: None for c in (TOTAL, *SPREAD, ON_DEVICE)}
        for row in markers
    ]


def title(name: str, shown: int, total: int) -> str:
    return name if shown >= total else f"{name} ({shown:,} of {total:,}; --json has all)"


def dates(summary: Row) -> str:
    return f"From {shown(summary['first_ns'])} to {shown(summary['last_ns'])}"
