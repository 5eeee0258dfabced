"""The rows of each table as a timeline's events: a track, a name, a start and a duration."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ge_prof.analysis._columns.table import Array, Table, Text, extend, repeat, text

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
            "process": text(source, "process"),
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


def _spans(spans: Table) -> Iterator[Table]:
    spans = spans[text(spans, "name").where(lambda name: name != "ModelLoad")]
    name = _or(text(spans, "subject"), text(spans, "name"))
    yield _events(spans, spans["thread"], text(spans, "level"), name)


def _markers(markers: Table) -> Iterator[Table]:
    is_mark = text(markers, "kind").where(lambda kind: kind == "mark")
    duration = np.where(is_mark, INSTANT, markers["duration_ns"])
    names = text(markers, "domain"), text(markers, "name")
    yield _events(markers, markers["thread"], *names, duration=duration)
    halves = markers[markers["device"] >= 0]
    on_stream = np.where(is_mark[markers["device"] >= 0], INSTANT, halves["device_duration_ns"])
    halves = extend(halves, start_ns=halves["device_start_ns"], duration_ns=on_stream)
    yield _events(halves, halves["stream"], text(halves, "domain"), text(halves, "name"), True)


def _tasks(tasks: Table) -> Iterator[Table]:
    unnamed = Text.constant("task", len(tasks))
    name = _or(text(tasks, "op_name"), _or(text(tasks, "task_type"), unnamed))
    yield _events(tasks, tasks["stream"], _or(text(tasks, "model"), unnamed), name, True)


def _iterations(runs: Table) -> Iterator[Table]:
    yield _events(runs, ITERATIONS, "iteration", text(runs, "model"), True)


Maker = Callable[[Table], Iterator[Table]]
OF_JOURNALS: dict[str, Maker] = {"loads": _loads, "device_opens": _opens}
OF_CAPTURES: dict[str, Maker] = {
    "spans": _spans,
    "markers": _markers,
    "tasks": _tasks,
    "iterations": _iterations,
}
