"""The figures of `ge-prof report`, as plain data. See schemas/report.json."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ge_prof.analysis._columns.groups import aggregate
from ge_prof.analysis._columns.table import Table, extend, text
from ge_prof.analysis._profile import Profile

VERSION = 1
SAME_START_NS = 10**9
NOTHING = "profiling was on, but no model was loaded and nothing was recorded"
NO_TYPES = 'operators have no type at L0, and some here have none; set "task_time" to "l1" for it'
NO_NAMES = (
    "no device task could be tied to an operator, as the host's launch records are missing; "
    "start the capture before the model is loaded"
)

Entry = dict[str, Any]
Summary = dict[str, Any]


def operator_tasks(profile: Profile) -> Table:
    tasks: Table = profile.tasks[
        text(profile.tasks, "op_name").where(lambda name: name is not None)
    ]
    return tasks


def _markers(profile: Profile) -> list[Entry]:
    markers, keys = profile.markers, {"domain": "domain", "name": "name"}
    halves = markers[markers["device_duration_ns"] >= 0]
    on_device = {
        (entry["domain"], entry["name"]): entry
        for entry in aggregate(
            extend(halves, duration_ns=halves["device_duration_ns"]), keys, percentiles=False
        )
    }
    entries = aggregate(markers, keys)
    for entry in entries:
        half = on_device.get((entry["domain"], entry["name"]), {})
        entry |= {"device_count": half.get("count", 0), "device_total_ns": half.get("total_ns")}
    return entries


def _ops(profile: Profile) -> list[Entry]:
    return aggregate(
        operator_tasks(profile), {"model": "model", "name": "op_name", "type": "op_type"}
    )


def _apis(profile: Profile) -> list[Entry]:
    """Without the spans that were made of two events, as in the vendor's statistics."""
    spans = profile.spans
    left_out = spans["from_events"].copy()
    rows = np.flatnonzero(text(spans, "name").where(lambda name: name == "ModelLoad"))
    loads = spans[rows]
    keys = zip(*(loads[name].tolist() for name in ("host", "thread", "subject", "duration_ns")))
    starts: dict[object, int] = {}
    for row, key, start in zip(rows.tolist(), keys, loads["start_ns"].tolist()):
        # Each later capture repeats a load, at a start that differs only by its clock's anchor.
        left_out[row] |= key in starts and abs(start - starts[key]) < SAME_START_NS and key[3] > 0
        starts[key] = start
    return aggregate(
        spans[~left_out] if left_out.any() else spans, {"level": "level", "name": "name"}
    )


def _models(ops: list[Entry], runs: list[Entry]) -> list[Entry]:
    """Device time for each model: the sum of its operators, and its runs from start to end."""
    blank = {
        "tasks": 0,
        "total_ns": 0,
        "iterations": 0,
        "p50_ns": None,
        "p99_ns": None,
        "max_ns": None,
    }
    models = {entry["model"]: {"model": entry["model"]} | blank for entry in (*ops, *runs)}
    for op in ops:
        models[op["model"]]["tasks"] += op["count"]
        models[op["model"]]["total_ns"] += op["total_ns"]
    for run in runs:
        spread = {key: run[key] for key in ("p50_ns", "p99_ns", "max_ns")}
        models[run["model"]] |= {"iterations": run["count"]} | spread
    return sorted(models.values(), key=lambda model: -model["total_ns"])


SECTIONS: dict[str, Callable[[Profile], list[Entry]]] = {
    "loads": lambda profile: list(profile.loads),
    "device_opens": lambda profile: list(profile.device_opens),
    "executions": lambda profile: aggregate(profile.executions, {"model": "model"}),
    "markers": _markers,
    "apis": _apis,
    "ops": _ops,
    "tasks": lambda profile: aggregate(profile.tasks, {"type": "task_type"}),
}


def has_data(summary: Summary) -> bool:
    return any(summary[section] for section in (*SECTIONS, "models"))


def summarise(profile: Profile, progress: Callable[[float], object] = float) -> Summary:
    """`progress` is told how many of SECTIONS are done."""
    summary: Summary = {"version": VERSION}
    for done, (name, entries_of) in enumerate(SECTIONS.items()):
        progress(done)
        summary[name] = entries_of(profile)
    summary["models"] = _models(summary["ops"], aggregate(profile.iterations, {"model": "model"}))
    summary |= {"dropped": profile.dropped, "warnings": profile.warnings}
    if any(op["type"] is None for op in summary["ops"]):
        summary["warnings"].append(NO_TYPES)
    if summary["tasks"] and not summary["ops"]:
        summary["warnings"].append(NO_NAMES)
    if not has_data(summary) and not summary["warnings"]:
        summary["warnings"].append(NOTHING)
    return summary
