"""The table of loads: from the journals, and from the captures of processes that have none."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from ge_prof.analysis._columns.table import Table, from_rows
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.host import LOAD, SPAN
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._decode.spans import each_batch
from ge_prof.analysis._store.journal import merge_loads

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
    "model": str,
    "host_bytes": int,
    "device_bytes": int,
    "memory_note": str,
    "process_start_ns": int,
    "first_run_ns": int,
    "capture": str,
    "process": str,
}


def _captured(capture: Capture) -> Iterator[tuple[object, dict[str, Any]]]:
    """Each load that a capture knows of, after a key that is the same in every capture of it."""
    found = each_batch(capture.host, lambda s: s.where(LOAD.__eq__).copy(), LOAD.__eq__, True)
    spans = [records for records in found if len(records)] or [np.empty(0, SPAN.dtype)]
    ids, begins, ends = (
        np.concatenate([records[name] for records in spans])
        for name in ("itemId", "beginTime", "endTime")
    )
    ids, clock = ids.astype(np.uint32), capture.host.folder.host_clock
    origin = {"host": capture.hostname, "pid": capture.pid, "result": "ok"}
    origin |= {"capture": capture.path.name, "process": capture.process}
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


def _with_captures(rows: list[dict[str, Any]], captures: list[Capture]) -> list[dict[str, Any]]:
    """A journal's row goes with its process's latest capture by then, or else its first."""
    of_process = defaultdict(list)
    for capture in sorted(captures, key=lambda capture: capture.host.folder.start_ns):
        of_process[capture.process].append(capture)
    for row in rows:
        own = of_process[row["process"]]
        begun = [c for c in own if c.host.folder.start_ns <= row["start_ns"]] or own[:1]
        row["capture"] = begun[-1].path.name if begun else None
    return rows


def _overlapping(loads: list[dict[str, Any]], *keys: str) -> Iterator[dict[str, Any]]:
    """Those that ran at the same time as another with the same values for `keys`."""
    latest: dict[tuple[Any, ...], tuple[int, dict[str, Any]]] = {}
    for load in sorted(loads, key=lambda load: load["start_ns"]):
        key, end = tuple(map(load.get, keys)), load["start_ns"] + load["duration_ns"]
        reached, other = latest.get(key, (0, load))
        if load["start_ns"] < reached:
            yield from (load, other)
        if end > reached:
            latest[key] = end, load


def _note_overlaps(loads: list[dict[str, Any]]) -> None:
    """Memory is measured before and after a load: the process's, and the whole device's."""
    timed = [load for load in loads if load.get("duration_ns")]
    on_devices = [load for load in timed if load.get("device_bytes") is not None]
    for load in _overlapping(on_devices, "host", "device"):
        load["memory_note"] = "unsure on the device: it overlapped another process's load"
    for load in _overlapping([x for x in timed if x.get("host_bytes") is not None], "process"):
        load["memory_note"] = "unsure: it overlapped another load"


def loads_table(sources: Sources) -> Table:
    captures = sources.captures
    loads = merge_loads(sources.all_journals)
    _note_overlaps(loads)
    loads = [load for load in loads if sources.selection.has_pid(load.get("pid"))]
    loads = _with_captures(loads, captures)
    replayed: dict[object, dict[str, Any]] = {}
    unjournaled = [capture for capture in captures if capture.journal is None]
    for capture in sorted(unjournaled, key=lambda capture: capture.host.folder.start_ns):
        for key, load in _captured(capture):
            replayed.setdefault(key, load | {"model": load["name"]})
        capture.rest()
    loads += replayed.values()
    return from_rows(sorted(loads, key=lambda load: load["start_ns"]), COLUMNS)


def device_opens_table(sources: Sources) -> Table:
    opens: list[dict[str, Any]] = [
        {"host": journal.host, "pid": journal.pid, "start_ns": event["time_ns"]}
        | {"device": event.get("device"), "duration_ns": event.get("duration_ns")}
        | {"call": str(event.get("call")), "result": "ok" if event.get("code") == 0 else "failed"}
        | {"process": journal.token}
        for journal in sources.journals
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
        "capture": str,
        "process": str,
    }
    opens = _with_captures(opens, sources.captures)
    return from_rows(sorted(opens, key=lambda row: row["start_ns"]), kinds)
