"""The table of loads: from the journals, and from the captures of processes that have none."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from ge_prof.analysis._columns.table import Array, Table, from_rows
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.host import LOAD, SPAN, Kind
from ge_prof.analysis._decode.launches import Around
from ge_prof.analysis._decode.load_failures import explained
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._decode.spans import Test, each_batch
from ge_prof.analysis._store import abi
from ge_prof.analysis._store.journal import merge_loads
from ge_prof.analysis._store.records import join, select

ONLY_GES_PART = "the time is GE's part alone, since the capture lacks the call to ACL"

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
    "device_soc": str,
    "code": int,
    "code_name": str,
    "cause": str,
    "remedy": str,
    "cann_message": str,
    "providers": str,
    "asked_providers": str,
    "capture": str,
    "process": str,
}


def _is_load_call(kind: Kind) -> bool:
    """A bundle's call loads several models, so it is the time of none."""
    return kind[0] == abi.MSPROF_LEVEL_ACL and kind[1].startswith("aclmdlLoad")


def _spans_of(capture: Capture, test: Test) -> Array:
    found = each_batch(capture.host, lambda spans: spans.where(test).copy(), test, True)
    return join(list(found), SPAN.dtype)


def _timed(capture: Capture, spans: Array) -> Iterator[tuple[object, dict[str, Any]]]:
    """GE's span covers only a part of a load, and a dynamic model has one for each static part."""
    clock, calls = capture.host.folder.host_clock, Around(_spans_of(capture, _is_load_call))
    spans = select(spans, np.argsort(spans["beginTime"], kind="stable"))
    within = calls.of({"threadId": spans["threadId"], "timeStamp": spans["endTime"]})
    of_ge = {model_id for model_id, _, _ in capture.host.graph_names}
    loads: dict[object, list[tuple[int, int, int, int]]] = defaultdict(list)
    columns = spans["itemId"].astype(np.uint32), spans["beginTime"], spans["endTime"], within
    for part in zip(*(column.tolist() for column in columns)):
        owner = capture.aliases.get(part[0])
        loads[part[3] if part[3] >= 0 else (owner,) if owner else part].append(part)
    for parts in loads.values():
        model_id, stamp, _, call = parts[0]
        whole = (calls.begins[call], calls.ends[call]) if call >= 0 else (stamp, parts[-1][2])
        start, end = clock.time(np.array(whole, np.uint64)).tolist()
        load = {"model_id": capture.aliases.get(model_id, model_id), "start_ns": start}
        load["name"] = capture.model_names.of_loads([model_id], [start])[0]
        load["duration_ns"] = max(end - start, 0) or None
        load["note"] = ONLY_GES_PART if call < 0 and model_id in of_ge else None
        yield (capture.hostname, model_id, stamp), load


def _captured(capture: Capture) -> Iterator[tuple[object, dict[str, Any]]]:
    """Each load that a capture knows of, after a key that is the same in every capture of it."""
    origin = {"host": capture.hostname, "pid": capture.pid, "result": "ok"}
    origin |= {"capture": capture.path.name, "process": capture.process}
    spans = _spans_of(capture, LOAD.__eq__)
    loads = list(_timed(capture, spans)) if len(spans) else []
    yield from ((key, origin | load) for key, load in loads)
    timed = {load["model_id"] for _, load in loads}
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
    loads = [load | explained(load) if load["result"] == "failed" else load for load in loads]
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
