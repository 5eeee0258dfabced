"""The report, for a terminal."""

from __future__ import annotations

from ge_prof.analysis._summary import Summary
from ge_prof.cli._plain import duration, size
from ge_prof.cli._terminal import Column, Row, print_line, print_table

MAX_LOADS = 200
MAX_ROWS = 20
STYLES = {"failed": "red", "unfinished": "yellow"}
NOT_OM_SUFFIXES = (".onnx", ".ort")  # that these are not OM files is no news
COUNT = Column("Count", "count", "{:,}".format)
TOTAL = Column("Total", "total_ns", duration)
SPREAD = [Column(name, f"{name.lower()}_ns", duration) for name in ("p50", "p99", "Max")]


def _load_row(load: Row, many_hosts: bool) -> Row:
    note = None if (load["path"] or "").endswith(NOT_OM_SUFFIXES) else load["note"]
    error = load["result"] + (f": {load['error']}" if load["error"] else "")
    return load | {
        "host": load["host"] if many_hosts else None,
        "name": load["name"] or load["model_id"],
        "result": error + (f" ({note})" if note else ""),
        "style": STYLES.get(load["result"]),
    }


def _print_loads(loads: list[Row]) -> None:
    many_hosts = len({load["host"] for load in loads}) > 1
    title, shown = "Model loads", loads
    if len(loads) > MAX_LOADS:
        ranked = sorted(loads, key=lambda load: (load["result"] != "ok", load["start_ns"]))
        shown = sorted(ranked[-MAX_LOADS:], key=lambda load: load["start_ns"])
        title += f" ({MAX_LOADS} of {len(loads):,}: failures, then the latest; --json has all)"
    columns = [
        Column("Host", "host"),
        Column("Pid", "pid", str),
        Column("Model", "name"),
        Column("Size", "size", size),
        Column("SoC", "soc"),
        Column("Device", "device", str),
        Column("Time", "duration_ns", duration),
        Column("Result", "result"),
    ]
    print_table(title, columns, [_load_row(load, many_hosts) for load in shown])


def _print_top(title: str, columns: list[Column], rows: list[Row]) -> None:
    if len(rows) > MAX_ROWS:
        title += f" (the top {MAX_ROWS} of {len(rows):,}; --json has all)"
    if rows:
        print_table(title, columns, rows[:MAX_ROWS])


def _marker_row(marker: Row) -> Row:
    """Marks have no duration to show."""
    return marker if marker["max_ns"] else marker | {c.key: None for c in (TOTAL, *SPREAD)}


def print_report(summary: Summary) -> None:
    if summary["loads"]:
        _print_loads(summary["loads"])
    model = Column("Model", "model")
    _print_top("Executions, in host time", [model, COUNT, TOTAL, *SPREAD], summary["executions"])
    _print_top(
        "Markers",
        [Column("Domain", "domain"), Column("Text", "name"), COUNT, TOTAL, *SPREAD],
        [*map(_marker_row, summary["markers"][:MAX_ROWS]), *summary["markers"][MAX_ROWS:]],
    )
    if summary["dropped"]:
        print_line(f"{summary['dropped']:,} records were dropped.", "yellow")
