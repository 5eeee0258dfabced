"""The report's tables, as the terminal and the page both show them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ge_prof.analysis._output.op_types import AI_CPU
from ge_prof.analysis._output.runs import NO_MODEL
from ge_prof.analysis._store.selection import shown
from ge_prof.cli._views.acl_words import ASYNCHRONOUS
from ge_prof.cli._views.device_words import calls_text
from ge_prof.cli._views.plain import (
    UNKNOWN,
    duration,
    flop,
    printable,
    shortened,
    size,
    tensors_text,
    time_of_day,
)

MAX_CELL, MAX_NAME = 200, 48
NOT_OM_SUFFIXES = (".onnx", ".ort")  # that these are not OM files is no news

Row = dict[str, Any]
Shape = Callable[[list[Row]], list[Row]]


@dataclass(frozen=True)
class Column:
    """`show` formats a number; without it the column holds text. Past `most` characters, text
    loses its middle."""

    heading: str
    key: str
    show: Callable[[Any], str] | None = None
    most: int | None = None

    def cell(self, row: Row) -> str:
        value = row[self.key]
        text = UNKNOWN if value is None else self.show(value) if self.show else str(value)
        text = shortened(text, self.most) if self.most else text
        return printable(text if len(text) <= MAX_CELL else text[:MAX_CELL] + "…")


def filled(columns: list[Column], rows: list[Row]) -> list[Column]:
    return [column for column in columns if any(row[column.key] is not None for row in rows)]


MODEL = Column("Model", "model")
PID, DEVICE = Column("Pid", "pid", str), Column("Device", "device", str)
TIME = Column("Time", "duration_ns", duration)
COUNT = Column("Count", "count", "{:,}".format)
TOTAL = Column("Total", "total_ns", duration)
ON_DEVICE = Column("On device", "device_total_ns", duration)
SHARE = Column("Share", "share", "{:.1%}".format)
SPREAD = [Column(name, f"{name.lower()}_ns", duration) for name in ("p50", "p99", "Max")]

LOADS = [
    Column("Host", "host"),
    PID,
    Column("Model", "name"),
    Column("Began", "start_ns", time_of_day),
    Column("Size", "size", size),
    Column("SoC", "soc"),
    DEVICE,
    TIME,
    Column("Result", "outcome"),
]
COSTS = [
    *LOADS[:3],
    Column("Host memory", "host_bytes", size),
    Column("Device memory", "device_bytes", size),
    Column("First run", "first_run_ns", duration),
    Column("Later p50", "later_p50_ns", duration),
    Column("Note", "memory_note"),
]
START_UPS = [
    *LOADS[:2],
    Column("Ready after", "duration_ns", duration),
    Column("Loads and devices", "inside_ns", duration),
    Column("Outside them", "outside_ns", duration),
    Column("Besides loads", "other_steps"),
]
DEVICE_OPENS = [PID, DEVICE, Column("Call", "call"), TIME, Column("Result", "result")]
FAILED = Column("Failed", "failed", "{:,}".format)
EXECUTIONS = [MODEL, COUNT, FAILED, TOTAL, *SPREAD, Column("First error", "error")]
SERVED = [Column("Kind", "kind"), Column("Name", "name"), COUNT, FAILED, *SPREAD]
TIMED = Column("Times are", "timed")
RUNNING = [PID, Column("Worker", "state"), *SERVED[:2], Column("Id", "id")]
RUNNING += [Column("Began", "start_ns", time_of_day), Column("For", "duration_ns", duration)]
MODELS = [
    MODEL,
    Column("Operator tasks", "tasks", "{:,}".format),
    Column("Their total", "total_ns", duration),
    Column("Runs", "iterations", "{:,}".format),
    Column("Operators a run", "run_operators_ns", duration),
    *(Column(f"Run {column.heading.lower()}", column.key, duration) for column in SPREAD),
]
OPERATOR, TYPE, ENGINE = (
    Column("Operator", "name"),
    Column("Type", "type"),
    Column("Engine", "engine"),
)
OP_TYPES = [TYPE, ENGINE, COUNT, TOTAL, Column("Of all", "share", "{:.1%}".format)]
OPS = [OPERATOR, TYPE, Column("On", "on"), COUNT, TOTAL, SHARE, SPREAD[0]]
OPS += [Column("Busiest pipe", "busiest")]
BRIEF_OPERATOR = Column("Operator", "name", most=MAX_NAME)
RATES = [BRIEF_OPERATOR, Column("Shapes", "shapes")]
RATES += [Column("Arithmetic", "flops_per_second", lambda rate: f"{flop(rate)}/s")]
RATES += [Column("Memory", "bytes_per_second", lambda rate: f"{size(rate)}/s")]
FUSED = [BRIEF_OPERATOR, Column("Fused from", "originals")]
WHERE = [Column("Export", "export"), PID, DEVICE]
DEVICES = [*WHERE, Column("Chip", "chip")]
DEVICES += [
    Column(x, f"{x.lower()}_ns", duration)
    for x in ("Computing", "Communication", "Overlapped", "Free")
]
FREE = [*WHERE, Column("Not yet launched", "free_launch_ns", duration)]
FREE += [
    Column("Host synchronising", "free_sync_ns", duration),
    Column("Copy or event", "free_copy_or_event_ns", duration),
    Column("None of those", "free_other_ns", duration),
    Column("Of that, after an unfinished task", "free_unfinished_ns", duration),
]
UNFINISHED = [PID, DEVICE, Column("Stream", "stream", str), MODEL, Column("Operator", "op_name")]
UNFINISHED += [
    Column("Began", "start_ns", time_of_day),
    Column("Open for", "duration_ns", duration),
]
UNFINISHED += [Column("Why", "why")]
GAPS = [
    *WHERE,
    Column("Began", "start_ns", time_of_day),
    Column("For", "duration_ns", duration),
]
GAPS += [
    Column("Not yet launched", "launch_ns", duration),
    Column("Host calls meanwhile", "called"),
]
COLLECTIVES = [
    Column("Group", "group"),
    Column("Type", "type"),
    Column("Algorithm", "algorithm"),
    *WHERE,
]
COLLECTIVES += [COUNT, Column("Size", "bytes", size), TOTAL, Column("Waiting", "wait_ns", duration)]
LINKS = [*WHERE, Column("Link", "link"), Column("Moved", "bytes", size), TIME]
LINKS += [Column("Bandwidth", "bytes_per_second", lambda rate: f"{size(rate)}/s")]
TASKS = [Column("Kind", "type"), COUNT, TOTAL, *SPREAD]
MARKERS = [Column("Domain", "domain"), Column("Text", "name"), COUNT, TOTAL, *SPREAD, ON_DEVICE]
APIS = [Column("Level", "level"), Column("Name", "name"), COUNT, TOTAL, *SPREAD[:2]]


def load_rows(loads: list[Row], most: int) -> list[Row]:
    """If there are too many: the failures, then the latest."""
    many_hosts = len({load["host"] for load in loads}) > 1
    kept = sorted(loads, key=lambda load: (load["result"] != "ok", load["start_ns"]))[-most:]
    rows = []
    for load in sorted(kept, key=lambda load: load["start_ns"]):
        note = None if (load["path"] or "").endswith(NOT_OM_SUFFIXES) else load["note"]
        outcome = load["result"] + (f": {load['error']}" if load["error"] else "")
        outcome += ", unloaded" if load["unload_ns"] else ""
        cells = {
            "host": load["host"] if many_hosts else None,
            "name": load["model"] or load["model_id"],
        }
        rows.append(load | cells | {"outcome": outcome + (f" ({note})" if note else "")})
    return rows


def cost_rows(load_rows: list[Row]) -> list[Row]:
    costs = ("host_bytes", "first_run_ns")
    return [x for x in load_rows if x["result"] == "ok" and any(x[c] is not None for c in costs)]


def start_up_rows(workers: list[Row]) -> list[Row]:
    many_hosts = len({worker["host"] for worker in workers}) > 1
    return [
        row
        | {"host": row["host"] if many_hosts else None}
        | {"inside_ns": row["duration_ns"] - row["outside_ns"]}
        | {
            "other_steps": "; ".join(
                f"{x['name']} {duration(x['duration_ns'])}"
                for x in row["steps"]
                if x["result"] == "step"
            )
            or None
        }
        for row in workers
        if row["is_from_process_start"]
    ]


def model_rows(entries: list[Row]) -> list[Row]:
    """A column of zeros is left out."""
    return [
        row
        | {"model": row["model"] or NO_MODEL, "result": "failed" if row.get("failed") else ""}
        | {key: row.get(key) or None for key in ("iterations", "failed")}
        for row in entries
    ]


def served_rows(entries: list[Row]) -> list[Row]:
    return [
        row | {"failed": row["failed"] or None, "timed": ASYNCHRONOUS.get(row["asynchronous"])}
        for row in entries
    ]


def running_rows(entries: list[Row]) -> list[Row]:
    return [
        row | ({"state": "alive"} if row["alive"] else {"state": "gone", "result": "unfinished"})
        for row in entries
    ]


def _busiest(op: Row) -> str | None:
    is_mixed = len({one["core"] for one in op["pipes"]}) > 1
    form = "{core} {pipe} {ratio:.0%}" if is_mixed else "{pipe} {ratio:.0%}"
    return form.format(**op["bound"]) if op["bound"] else None


def op_rows(ops: list[Row], model: Row, most: int) -> list[Row]:
    own = [op for op in ops if op["model"] == model["model"]][:most]
    return [
        op
        | {"share": op["total_ns"] / max(model["total_ns"], 1), "busiest": _busiest(op)}
        | {"on": "AI CPU" if op["engine"] == AI_CPU else None}
        | {"shapes": None if op["inputs"] is None else tensors_text(op["inputs"], op["outputs"])}
        | {"originals": ", ".join(op["fused"] or ()) or None}
        for op in own
    ]


def type_rows(types: list[Row]) -> list[Row]:
    total = max(sum(row["total_ns"] for row in types), 1)
    rows = [row | {"share": row["total_ns"] / total} for row in types]
    return rows if any(row["type"] for row in rows) else []


def device_rows(devices: list[Row]) -> list[Row]:
    unused: Row = {"communication_ns": None, "overlapped_ns": None}
    rows = [row if row["communication_ns"] else row | unused for row in devices]
    return [
        row
        | {"free_other_ns": row["free_other_ns"] - row["free_sync_ns"]}
        | {key: row[key] or None for key in ("free_unfinished_ns", "free_sync_ns")}
        for row in rows
    ]


def _has_causes(device: Row) -> bool:
    """Of its idle time, which a sheet of operators lacks."""
    return bool(
        not device["export"] or device["free_other_ns"] - device["free_sync_ns"] < device["free_ns"]
    )


def free_rows(devices: list[Row]) -> list[Row]:
    return device_rows(list(filter(_has_causes, devices)))


def unfinished_rows(tasks: list[Row]) -> list[Row]:
    why = {True: "it hung or faulted", False: "it was running when the log ended"}
    return [task | {"why": why[task["stuck"]], "result": "unfinished"} for task in tasks]


def load_failures(load_rows: list[Row]) -> list[str]:
    """A paragraph for each model and cause, however many workers met it."""
    counts: Counter[str] = Counter()
    for load in (load for load in load_rows if load["cause"]):
        code = f" ({load['code']}, {load['code_name']})" if load["code_name"] else ""
        remedy = f" Remedy: {load['remedy']}." if load["remedy"] else ""
        counts[f"{load['name']}: {load['cause'].rstrip('.')}{code}.{remedy}"] += 1
    return [text + (f" It failed {n:,} times." if n > 1 else "") for text, n in counts.items()]


def gap_rows(devices: list[Row]) -> list[Row]:
    rows = [
        device
        | gap
        | {"called": calls_text(gap)}
        | ({} if _has_causes(device) else {"launch_ns": None})
        for device in devices
        for gap in device["gaps"]
    ]
    return sorted(rows, key=lambda row: -row["duration_ns"])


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
