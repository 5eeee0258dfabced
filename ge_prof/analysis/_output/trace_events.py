"""The rows of each table as a timeline's events: a track, a name, a start and a duration."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from ge_prof.analysis._columns.table import (
    Array,
    Table,
    Text,
    extend,
    group_rows,
    is_constant,
    repeat,
    stored,
    text,
)
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.cores import RATIOS
from ge_prof.analysis._decode.device import LARGE_SKEW_NS
from ge_prof.analysis._decode.operators import COLLECTIVE, UNFINISHED
from ge_prof.analysis._decode.request_ids import RequestIds
from ge_prof.analysis._decode.work import signature_texts
from ge_prof.analysis._output.requests.span import REQUEST_ID, Trace

HOST = -1  # a device's number
INSTANT, FLOW_OUT, FLOW_IN = -1, -2, -3  # durations
# Tracks that are not threads or streams.
START_UP, ITERATIONS, NO_STREAM, COLLECTIVES = -2, -3, -1, -4
TRACK_NAMES = {START_UP: "Start-up", ITERATIONS: "Model runs", NO_STREAM: "Tasks"}
TRACK_NAMES |= {COLLECTIVES: "Collectives"}
FIRST_LANE = -5  # of kept requests; the others lie below it


def _events(
    source: Table,
    track: Array | int,
    category: Text | str,
    name: Text,
    on_device: bool = False,
    duration: Array | None = None,
) -> Table:
    count = len(source)
    return Table(
        {
            "process": text(source, "process"),
            "host": text(source, "host"),
            "pid": source["pid"],
            "device": source["device"] if on_device else repeat(HOST, count),
            "track": repeat(track, count) if isinstance(track, int) else track.astype(np.int64),
            "category": Text.constant(category, count) if isinstance(category, str) else category,
            "name": name,
            "start_ns": source["start_ns"],
            "duration_ns": source["duration_ns"] if duration is None else duration,
            "flow": repeat(0, count),
            "args": Text.constant(None, count),  # members of a JSON object
            **dict.fromkeys(RATIOS, repeat(-1, count, np.int16)),  # in thousandths
        }
    )


def _aligned(capture: Capture, rows: Table) -> Table:
    """With even a small skew taken out of the devices' times."""
    starts, ends = rows["start_ns"], rows["start_ns"] + rows["duration_ns"]
    for device in capture.devices:
        if (own := rows["device"] == device.number).any() and device.clock is not device.aligned:
            starts, ends = (np.where(own, device.align(times), times) for times in (starts, ends))
    return extend(rows, start_ns=starts, duration_ns=ends - starts)


def _loads(loads: Table) -> Iterator[Table]:
    names = [
        f"{x['model'] or x['model_id']}" + ("" if x["result"] == "ok" else f" ({x['result']})")
        for x in loads
    ]
    yield _events(loads, START_UP, "load", Text.of(names))


def _opens(opens: Table) -> Iterator[Table]:
    yield _events(
        opens, START_UP, "device", Text.of([f"{x['call']}({x['device']})" for x in opens])
    )


def _spans(capture: Capture, spans: Table) -> Iterator[Table]:
    spans = spans[text(spans, "name").where(lambda name: name != "ModelLoad")]
    name = text(spans, "subject").or_else(text(spans, "name"))
    yield _events(spans, spans["thread"], text(spans, "level"), name)


@lru_cache(maxsize=1)
def _request_ids(capture: Capture) -> RequestIds:
    return RequestIds(capture.host)


def _markers(capture: Capture, markers: Table) -> Iterator[Table]:
    is_mark = text(markers, "kind").where(lambda kind: kind == "mark")
    duration = np.where(is_mark, INSTANT, markers["duration_ns"])
    names = text(markers, "domain"), text(markers, "name")
    events = _events(markers, markers["thread"], *names, duration=duration)
    if names[0].where(lambda domain: domain == "request").any():
        ids = _request_ids(capture).of(markers["id"])
        events = extend(events, args=_arguments({REQUEST_ID: ids}))
    yield events
    halves = markers[markers["device"] >= 0]
    times = {name: halves[f"device_{name}"] for name in ("start_ns", "duration_ns")}
    halves = _aligned(capture, extend(halves, **times))
    on_stream = np.where(is_mark[markers["device"] >= 0], INSTANT, halves["duration_ns"])
    halves = extend(halves, duration_ns=on_stream)
    yield _events(halves, halves["stream"], text(halves, "domain"), text(halves, "name"), True)


def _arguments(columns: dict[str, Text]) -> Text:
    codes, examples = group_rows([column.codes for column in columns.values()])
    rows = zip(*(column[examples].values() for column in columns.values()))
    found = ({key: x for key, x in zip(columns, row) if x is not None} for row in rows)
    return Text.coded(
        codes, [json.dumps(members, separators=(",", ":"))[1:-1] or None for members in found]
    )


def _arrows(work: Table, track: Array, ids: Array) -> Iterator[Table]:
    """An arrow must begin in a slice, so a kernel that has no launch span is given a short one."""
    on_host, name = extend(work, start_ns=work["time"]), Text.constant("launch", len(work))
    out, into = (repeat(phase, len(work)) for phase in (FLOW_OUT, FLOW_IN))
    yield extend(_events(on_host, work["thread"], "launch", name, duration=out), flow=ids)
    yield extend(_events(work, track, "launch", name, True, into), flow=ids)
    bare = on_host[work["is_bare"]]
    yield _events(
        bare, bare["thread"], "launch", text(bare, "op_name"), duration=repeat(1, len(bare))
    )


def work_events(capture: Capture, work: Table, flows: Iterator[int] | None) -> Iterator[Table]:
    """`flows` gives the arrows their ids. Without it there are none."""
    unnamed, work = Text.constant("task", len(work)), _aligned(capture, work)
    name = text(work, "op_name").or_else(text(work, "task_type").or_else(unnamed))
    if (is_open := work["role"] == UNFINISHED).any():
        marked = Text.coded(name.codes, [f"{label} (unfinished)" for label in name.labels])
        name = name.replace(is_open, marked)
    track = np.where(work["role"] == COLLECTIVE, COLLECTIVES, work["stream"])
    said = {
        "operator": text(work, "op_name"),
        "type": text(work, "op_type"),
        "engine": text(work, "task_type"),
    }
    said |= signature_texts(capture, work, "input_shapes", "input_types", "output_shapes")
    ratios = {
        n: np.rint(np.minimum(work[n], 30) * 1000).astype(np.int16)
        for n in RATIOS
        if not is_constant(work[n])
    }
    events = _events(work, track, text(work, "model").or_else(unnamed), name, True)
    yield extend(events, args=_arguments(said), **ratios)
    if flows:  # a static model's tasks were sent long before, once for all their runs
        since = max(capture.host.folder.window.since, 0)
        is_launched = ~work["in_load"] & (work["time"] > since)
        is_launched &= work["time"] < work["start_ns"] + LARGE_SKEW_NS
        rows = np.flatnonzero((work["role"] <= COLLECTIVE) & is_launched)
        needed = (
            "process",
            "host",
            "pid",
            "device",
            "start_ns",
            "time",
            "thread",
            "is_bare",
            "op_name",
        )
        sent = Table({name: stored(work, name) for name in needed})[rows]
        # The skew of a large capture is judged from samples, and may be a little short.
        sent = extend(sent, time=np.minimum(sent["time"], sent["start_ns"] - 1))
        yield from _arrows(sent, track[rows], np.fromiter(flows, np.int64, len(rows)))


def _iterations(capture: Capture, runs: Table) -> Iterator[Table]:
    yield _events(_aligned(capture, runs), ITERATIONS, "iteration", text(runs, "model"), True)


def kept_events(traces: list[Trace]) -> Table:
    """Those of a process that overlap go in separate lanes, each above its own parts."""
    free_from: dict[str, list[int]] = {}
    rows = []
    for trace in sorted(traces, key=lambda trace: trace.whole.start_ns):
        whole, lanes = trace.whole, free_from.setdefault(trace.process, [])
        lane = next((n for n, time in enumerate(lanes) if time <= whole.start_ns), len(lanes))
        lanes[lane : lane + 1] = [whole.start_ns + whole.duration_ns]
        rows.append((trace, FIRST_LANE - lane, f"kept {trace.kind}", whole))
        rows += [(trace, FIRST_LANE - lane, "part", part) for part in trace.parts]
    owners, tracks, categories, spans = zip(*rows)
    source = Table(
        {
            "process": Text.of([x.process for x in owners]),
            "host": Text.of([x.host for x in owners]),
            "pid": np.array([x.pid for x in owners]),
            "start_ns": np.array([x.start_ns for x in spans]),
            "duration_ns": np.array([x.duration_ns for x in spans]),
        }
    )
    names, members = zip(*((x.name, json.dumps(x.attributes)[1:-1]) for x in spans))
    events = _events(source, np.array(tracks), Text.of(categories), Text.of(names))
    return extend(events, args=Text.of(members))


OF_JOURNALS: dict[str, Callable[[Table], Iterator[Table]]] = {
    "loads": _loads,
    "device_opens": _opens,
}
OF_CAPTURES: dict[str, Callable[[Capture, Table], Iterator[Table]]] = {
    "spans": _spans,
    "markers": _markers,
    "iterations": _iterations,
}
