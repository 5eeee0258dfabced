"""Writes a profile as Chrome trace JSON, which Perfetto opens, a chunk of events at a time."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Iterator
from typing import TextIO

import numpy as np

from ge_prof.analysis._columns.table import (
    ROWS_PER_CHUNK,
    Array,
    Table,
    Text,
    concat,
    extend,
    factorize,
    repeat,
    text,
)
from ge_prof.analysis._profile import Profile

FIRST_OWN_ID = 1 << 22  # above any pid or thread id
HOST, INSTANT = -1, -1  # a device's number; a duration
# Tracks that are not threads or streams.
START_UP, ITERATIONS, NO_STREAM = -2, -3, -1
TRACK_NAMES = {START_UP: "Start-up", ITERATIONS: "Model runs", NO_STREAM: "Tasks"}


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
            "host": text(source, "host"),
            "pid": source["pid"],
            "device": source["device"] if on_device else repeat(HOST, count),
            "track": repeat(track, count) if isinstance(track, int) else track.astype(np.int64),
            "category": Text.constant(category, count) if isinstance(category, str) else category,
            "name": name,
            "start_ns": source["start_ns"],
            "duration_ns": source["duration_ns"] if duration is None else duration,
        }
    )


def _or(first: Text, second: Text) -> Text:
    return first.replace(first.where(lambda label: label is None), second)


def _all_events(profile: Profile) -> Table:
    loads, opens, markers, tasks = (
        profile.loads,
        profile.device_opens,
        profile.markers,
        profile.tasks,
    )
    spans = profile.spans[text(profile.spans, "name").where(lambda name: name != "ModelLoad")]
    load_names = [
        f"{x['name'] or x['model_id']}" + ("" if x["result"] == "ok" else f" ({x['result']})")
        for x in loads
    ]
    is_mark = text(markers, "kind").where(lambda kind: kind == "mark")
    halves = markers[markers["device"] >= 0]
    on_stream = np.where(is_mark[markers["device"] >= 0], INSTANT, halves["device_duration_ns"])
    halves = extend(halves, start_ns=halves["device_start_ns"], duration_ns=on_stream)
    unnamed = Text.constant("task", len(tasks))
    return concat(
        [
            _events(loads, START_UP, "load", Text.of(load_names)),
            _events(
                opens, START_UP, "device", Text.of([f"{x['call']}({x['device']})" for x in opens])
            ),
            _events(
                spans,
                spans["thread"],
                text(spans, "level"),
                _or(text(spans, "subject"), text(spans, "name")),
            ),
            _events(
                markers,
                markers["thread"],
                text(markers, "domain"),
                text(markers, "name"),
                duration=np.where(is_mark, INSTANT, markers["duration_ns"]),
            ),
            _events(
                tasks,
                tasks["stream"],
                _or(text(tasks, "model"), unnamed),
                _or(text(tasks, "op_name"), _or(text(tasks, "task_type"), unnamed)),
                True,
            ),
            _events(halves, halves["stream"], text(halves, "domain"), text(halves, "name"), True),
            _events(
                profile.iterations, ITERATIONS, "iteration", text(profile.iterations, "model"), True
            ),
        ]
    )


def _split(events: Table, columns: list[Array]) -> Iterator[Table]:
    """The rows for each distinct set of values."""
    groups = np.zeros(len(events), np.int64)
    for column in columns:
        labels, codes = factorize(column)
        groups = (
            factorize(groups * len(labels) + codes)[1].astype(np.int64)
            if len(labels) > 1
            else groups
        )
    order = np.argsort(groups, kind="stable")
    for rows in np.split(order, np.cumsum(np.bincount(groups))[:-1]):
        yield events[rows]


def _crossing(starts: Array, ends: Array) -> Array:
    """Which spans, in order of start, end after one that they began inside. A thread's track can
    show only spans that nest, so these go on tracks of their own."""
    crossing = np.zeros(len(starts), bool)
    if (starts[1:] >= ends[:-1]).all():
        return crossing
    open_ends: list[int] = []
    for row, (start, end) in enumerate(zip(starts.tolist(), ends.tolist())):
        while open_ends and open_ends[-1] <= start:
            open_ends.pop()
        if open_ends and end > open_ends[-1]:
            crossing[row] = True
        else:
            open_ends.append(end)
    return crossing


class _Writer:
    def __init__(self, out: TextIO, origin_ns: int) -> None:
        self._out = out
        self._origin_ns = origin_ns
        self._own_ids = itertools.count(FIRST_OWN_ID)
        self._used: set[tuple[str, int]] = set()
        self._async_ids = itertools.count(1)

    def _id(self, kind: str, wanted: int) -> int:
        """The real pid or thread id, unless another host has had it."""
        chosen = wanted if wanted > 0 and (kind, wanted) not in self._used else next(self._own_ids)
        self._used.add((kind, chosen))
        return chosen

    def _name(self, kind: str, name: str, **ids: int) -> None:
        self._out.write(
            ",\n" + json.dumps({"ph": "M", "name": kind, **ids, "args": {"name": name}})
        )

    def process(self, events: Table) -> Iterator[int]:
        """Writes one process or device, and yields each time that it has written some events."""
        first = next(iter(events[:1]))
        on_host = first["device"] == HOST
        pid = self._id("pid", first["pid"] if on_host else 0)
        worker = f"pid {first['pid']}" + (f" on {first['host']}" if first["host"] else "")
        self._name(
            "process_name", worker if on_host else f"Device {first['device']} of {worker}", pid=pid
        )
        for track in _split(events, [events["track"]]):
            number = int(track["track"][0])
            tid = self._id("tid", number if on_host else 0)
            label = TRACK_NAMES.get(number, f"{'Thread' if on_host else 'Stream'} {number}")
            self._name("thread_name", label, pid=pid, tid=tid)
            track = track[np.lexsort([-track["duration_ns"], track["start_ns"]])]
            crossing = _crossing(
                track["start_ns"], track["start_ns"] + np.maximum(track["duration_ns"], 0)
            )
            for at in range(0, len(track), ROWS_PER_CHUNK):
                chunk = slice(at, at + ROWS_PER_CHUNK)
                self._write(track[chunk], crossing[chunk], f'"pid":{pid},"tid":{tid}')
                yield len(crossing[chunk])

    def _write(self, events: Table, crossing: Array, place: str) -> None:
        names, categories = text(events, "name"), text(events, "category")
        pairs, codes = factorize(names.codes.astype(np.int64) << 32 | categories.codes)
        heads = [
            f',\n{{"name":{json.dumps(names.labels[pair >> 32] or "?")},'
            f'"cat":{json.dumps(categories.labels[pair & 0xFFFFFFFF] or "?")},{place},"ph":'
            for pair in pairs.tolist()
        ]
        # Microseconds from the first event: since the epoch, a double could not hold nanoseconds.
        starts, durations = (
            (events["start_ns"] - self._origin_ns) / 1000,
            events["duration_ns"] / 1000,
        )
        columns = (codes.tolist(), starts.tolist(), durations.tolist(), crossing.tolist())
        lines = [
            f'{heads[code]}"X","ts":{start:.3f},"dur":{duration:.3f}}}'
            if duration >= 0 and not crosses
            else self._unusual(heads[code], start, duration)
            for code, start, duration, crosses in zip(*columns)
        ]
        self._out.write("".join(lines))

    def _unusual(self, head: str, start: float, duration: float) -> str:
        if duration < 0:
            return f'{head}"i","s":"t","ts":{start:.3f}}}'
        own = f'"id2":{{"local":"{next(self._async_ids)}"}},"ts"'  # keeps it in its process
        return f'{head}"b",{own}:{start:.3f}}}{head}"e",{own}:{start + duration:.3f}}}'


def write_trace(profile: Profile, out: TextIO, progress: Callable[[float], object] = float) -> None:
    """`progress` is told the fraction that is done."""
    events = _all_events(profile)
    origin_ns = int(events["start_ns"].min()) if len(events) else 0
    out.write(
        f'{{"displayTimeUnit":"ns","otherData":{{"origin_ns":"{origin_ns}"}},"traceEvents":[\n'
    )
    out.write('{"ph":"M","name":"trace_source","pid":0,"args":{"name":"ge_prof"}}')
    writer, done = _Writer(out, origin_ns), 0
    keys = [text(events, "host").codes, events["pid"], events["device"]]
    for process in _split(events, keys) if len(events) else ():
        for count in writer.process(process):
            done += count
            progress(done / len(events))
    out.write("\n]}\n")
