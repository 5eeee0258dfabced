"""The table of loads: from the journals, and from the captures of processes that have none."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from ge_prof.analysis._columns.table import Table, from_rows
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._store import abi
from ge_prof.analysis._store.journal import Journal, merge_loads

COLUMNS: dict[str, type] = {
    "host": str,
    "pid": int,
    "name": str,
    "model_id": int,
    "path": str,
    "size": int,
    "soc": str,
    "device": int,
    "start_ns": int,
    "duration_ns": int,
    "result": str,
    "error": str,
    "note": str,
    "unload_ns": int,
}


def _captured(capture: Capture) -> Iterator[tuple[object, dict[str, Any]]]:
    """Each load that a capture knows of, after a key that is the same in every capture of it."""
    spans, clock = capture.host.spans, capture.host.folder.host_clock
    rows = spans.rows_named(abi.MSPROF_LEVEL_MODEL, "ModelLoad")
    ids, begins, ends = spans.item[rows] % 2**32, spans.begin[rows], spans.end[rows]
    origin = {"host": capture.hostname, "pid": capture.pid, "result": "ok"}
    columns = (ids, begins, clock.time(begins), clock.between(begins, ends))
    names = capture.model_names.of_loads(ids.tolist(), clock.time(begins).tolist())
    for model_id, stamp, start, duration, name in zip(
        *(column.tolist() for column in columns), names
    ):
        load = {"model_id": model_id, "name": name, "start_ns": start}
        yield (capture.hostname, model_id, stamp), origin | load | {"duration_ns": duration or None}
    timed = set(ids.tolist())
    seen: Counter[tuple[int, str | None]] = Counter()
    for model_id, time, name in capture.host.load_records:
        if model_id not in timed:
            load = {"model_id": model_id, "name": name, "start_ns": time}
            seen[model_id, name] += 1
            yield (
                (capture.hostname, capture.pid, model_id, name, seen[model_id, name]),
                origin | load,
            )


def loads_table(journals: list[Journal], captures: list[Capture]) -> Table:
    loads = merge_loads(journals)
    replayed: dict[object, dict[str, Any]] = {}
    unjournaled = [capture for capture in captures if capture.journal is None]
    for capture in sorted(unjournaled, key=lambda capture: capture.host.folder.start_ns):
        for key, load in _captured(capture):
            replayed.setdefault(key, load)
    loads += replayed.values()
    return from_rows(sorted(loads, key=lambda load: load["start_ns"]), COLUMNS)


def device_opens_table(journals: list[Journal]) -> Table:
    opens: list[dict[str, Any]] = [
        {"host": journal.host, "pid": journal.pid, "start_ns": event["time_ns"]}
        | {"device": event.get("device"), "duration_ns": event.get("duration_ns")}
        | {"call": str(event.get("call")), "result": "ok" if event.get("code") == 0 else "failed"}
        for journal in journals
        for event in journal.events
        if event["event"] == "device_open"
    ]
    kinds = {
        "host": str,
        "pid": int,
        "device": int,
        "call": str,
        "start_ns": int,
        "duration_ns": int,
        "result": str,
    }
    return from_rows(sorted(opens, key=lambda row: row["start_ns"]), kinds)
