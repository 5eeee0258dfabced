"""Writes a profile as Chrome trace JSON, which Perfetto opens, a batch of events at a time."""

from __future__ import annotations

import io
import itertools
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ge_prof.analysis._columns.joins import stable_order
from ge_prof.analysis._columns.parallel import ahead
from ge_prof.analysis._columns.table import Array, Table, concat, group_rows, text
from ge_prof.analysis._columns.time_order import TimeOrdered
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.cores import RATIOS
from ge_prof.analysis._decode.work import all_work
from ge_prof.analysis._output.lines import Labels, Numbers, render
from ge_prof.analysis._output.requests.span import Trace
from ge_prof.analysis._output.trace_events import (
    FIRST_LANE,
    HOST,
    OF_CAPTURES,
    OF_JOURNALS,
    TRACK_NAMES,
    kept_events,
    work_events,
)
from ge_prof.analysis._profile import Profile, Reader, reader_of

FIRST_OWN_ID = 1 << 22  # above any pid or thread id
MAX_PEELS, MAX_OPEN = 8, 4096
# The first four are in the order of an event's negative durations.
WHOLE, INSTANT, FLOW_OUT, FLOW_IN, BEGIN, END = range(6)
PHASES = ('"X"', '"i","s":"t"', '"s"', '"f","bp":"e"', '"b"', '"e"')
# The last id keeps a span in its process.
MIDDLES = [b',"dur":', b"", *[b',"id":'] * 2, *[b',"id2":{"local":"'] * 2]
TAILS = [*[b""] * BEGIN, *[b'"}'] * 2]


def _all_nest(starts: Array, ends: Array) -> bool:
    """Takes off the outermost spans until none is left. It gives up on deep ones."""
    for _ in range(MAX_PEELS):
        reached = np.maximum.accumulate(ends)[:-1]
        inner = starts[1:] < reached
        if (inner & (ends[1:] > reached)).any():
            return False
        starts, ends = starts[1:][inner], ends[1:][inner]
        if not len(starts):
            return True
    return False


def _crossing(starts: Array, ends: Array, open_ends: list[int]) -> Array:
    """Which spans, in order of start, end after one that they began inside. A thread's track can
    show only spans that nest, so these go on tracks of their own. It updates `open_ends`."""
    crossing = np.zeros(len(starts), bool)
    before = np.array(open_ends, np.int64)
    all_ends = np.append(before, ends)
    if _all_nest(np.append(np.full(len(before), -(2**63)), starts), all_ends):
        open_ends[:] = all_ends[all_ends > starts[-1]][-MAX_OPEN:].tolist()
        return crossing
    for row, (start, end) in enumerate(zip(starts.tolist(), ends.tolist())):
        while open_ends and open_ends[-1] <= start:
            open_ends.pop()
        if open_ends and end > open_ends[-1]:
            crossing[row] = True
        else:
            open_ends.append(end)
    del open_ends[:-MAX_OPEN]
    return crossing


def _by_track(events: Table) -> tuple[Table, Array]:
    """Each track's events together, outer ones first; and how many each track has."""
    starts = events["start_ns"]
    tracks, _ = group_rows([text(events, "process").codes, events["device"], events["track"]])
    order = np.argsort(starts, kind="stable")
    order = order[stable_order(tracks[order])]
    if (np.diff(starts[order]) == 0).any():
        order = np.lexsort([-events["duration_ns"], starts, tracks])
    return events[order], np.bincount(tracks)


class _Placed(NamedTuple):
    events: Table
    tracks: Array
    places: list[str]  # each track's pid and tid
    crossing: Array
    first_id: int
    names: bytes  # the events that name new processes and tracks


class _Tracks:
    """Gives processes and tracks their ids: the real ones, unless another has had them."""

    def __init__(self, thread_names: dict[str, dict[int, str]]) -> None:
        self._thread_names = thread_names
        self._own_ids = itertools.count(FIRST_OWN_ID)
        self._used: set[tuple[str, int]] = set()
        self._ids: dict[tuple[Any, ...], int] = {}
        self._workers: dict[str, str] = {}
        self._namesakes: Counter[str] = Counter()
        self._names: list[str] = []
        self._async_spans = 0

    def _new_id(self, kind: str, wanted: int) -> int:
        chosen = wanted if wanted > 0 and (kind, wanted) not in self._used else next(self._own_ids)
        self._used.add((kind, chosen))
        return chosen

    def _name(self, kind: str, name: str, **ids: int) -> None:
        self._names.append(
            ",\n" + json.dumps({"ph": "M", "name": kind, **ids, "args": {"name": name}})
        )

    def _worker(self, event: dict[str, Any]) -> str:
        if event["process"] not in self._workers:
            name = f"pid {event['pid']}" + (f" on {event['host']}" if event["host"] else "")
            self._namesakes[name] += 1
            count = self._namesakes[name]
            self._workers[event["process"]] = name if count == 1 else f"{name} ({count})"
        return self._workers[event["process"]]

    def _place(self, event: dict[str, Any]) -> str:
        device, number = event["device"], event["track"]
        on_host, process = device == HOST, (event["process"], device)
        if process not in self._ids:
            self._ids[process] = self._new_id("pid", event["pid"] if on_host else 0)
            name = self._worker(event) if on_host else f"Device {device} of {self._worker(event)}"
            self._name("process_name", name, pid=self._ids[process])
        if (track := (*process, number)) not in self._ids:
            self._ids[track] = self._new_id("tid", number if on_host else 0)
            name = TRACK_NAMES.get(number, f"{'Thread' if on_host else 'Stream'} {number}")
            if number <= FIRST_LANE:
                name = f"Kept requests {FIRST_LANE - number + 1}"
            if on_host and number > 0:
                name = "Main thread" if number == event["pid"] else name
                name = self._thread_names.get(event["process"], {}).get(number, name)
            self._name("thread_name", name, pid=self._ids[process], tid=self._ids[track])
        return f'"pid":{self._ids[process]},"tid":{self._ids[track]}'

    def place(self, batches: Iterable[Table]) -> Iterator[_Placed]:
        """For batches that follow one another in time."""
        open_ends: dict[str, list[int]] = {}
        for events, counts in ahead(_by_track, batches):
            starts, firsts = events["start_ns"], np.cumsum(counts) - counts
            ends = starts + np.maximum(events["duration_ns"], 0)
            places = [self._place(event) for event in events[firsts]]
            crossing = np.concatenate(
                [
                    _crossing(starts[a:b], ends[a:b], open_ends.setdefault(place, []))
                    for place, a, b in zip(places, firsts, firsts + counts)
                ]
            )
            tracks, names = np.repeat(np.arange(len(counts)), counts), "".join(self._names).encode()
            yield _Placed(events, tracks, places, crossing, self._async_spans + 1, names)
            self._async_spans += int(crossing.sum())
            self._names.clear()


def _lines(placed: _Placed, origin_ns: int) -> list[bytes]:
    events, tracks = placed.events, placed.tracks
    phases, ids = np.maximum(-events["duration_ns"], 0).astype(np.int8), []
    if placed.crossing.any():
        rows = np.repeat(np.arange(len(events)), 1 + placed.crossing)
        events, tracks, crossing = events[rows], tracks[rows], placed.crossing[rows]
        phases = np.where(crossing, BEGIN + (np.diff(rows, prepend=-1) == 0), phases[rows])
        ids = [Numbers(placed.first_id - 1 + np.cumsum(phases == BEGIN), crossing)]
    names, categories = text(events, "name"), text(events, "category")
    columns = [names.codes, categories.codes, tracks, phases]
    codes, examples = group_rows(columns)
    heads = [
        f',\n{{"name":{json.dumps(names.labels[name] or "?")},'
        f'"cat":{json.dumps(categories.labels[category] or "?")},'
        f'{placed.places[track]},"ph":{PHASES[phase]},"ts":'.encode()
        for name, category, track, phase in zip(*(column[examples].tolist() for column in columns))
    ]
    # Microseconds from the origin: since the epoch, a double could not hold nanoseconds.
    times = events["start_ns"] - origin_ns + events["duration_ns"] * (phases == END)
    kinds = int(phases.max()) + 1
    fields: list[Labels | Numbers] = [
        Labels(codes, heads),
        Numbers(times, thousandths=True),
        Labels(phases, MIDDLES[:kinds]),
        Numbers(events["duration_ns"], phases == WHOLE, thousandths=True),
        Numbers(events["flow"], events["flow"] > 0),
        *ids,
        *([Labels(phases, TAILS)] if ids else []),
        *_arguments(events, phases != END),
    ]
    return [placed.names, *render(len(events), fields)]


def _arguments(events: Table, is_wanted: Array) -> Iterator[Labels | Numbers]:
    """With the end of the event."""
    members = text(events, "args").trimmed()
    has_any = members.where(lambda x: x is not None) & is_wanted
    labels = [f',"args":{{{x}'.encode() for x in members.labels]
    if has_any.any():
        yield Labels((members.codes + 1) * has_any, [b"", *labels])
        for name in RATIOS:
            if (is_known := has_any & (events[name] >= 0)).any():
                yield Labels(is_known.view(np.uint8), [b"", f',"{name}":'.encode()])
                yield Numbers(events[name], is_known, thousandths=True)
    yield Labels(has_any.view(np.uint8), [b"}", b"}}"])


def _origin(reader: Reader, start_ups: list[Table], kept: list[Trace]) -> int:
    """No later than the first event, and near it."""
    times = [int(table["start_ns"].min()) for table in start_ups]
    for capture in reader.sources.captures:
        began = capture.start_ns
        times += [began, *(time for time in capture.extent() if 0 < time < began)]
    starts = [trace.whole.start_ns for trace in kept]  # a hang may begin before the window
    return min(
        [max(min(times + starts, default=0), reader.sources.selection.window.since), *starts]
    )


def write_trace(
    profile: Profile,
    out: io.BufferedIOBase,
    progress: Callable[[float], object] = float,
    kept: list[Trace] | None = None,
) -> int:
    """Returns the size. `progress` is told the fraction that is done."""
    reader = reader_of(profile)
    tracks = _Tracks({journal.token: journal.thread_names for journal in reader.sources.journals})
    # With a choice of models there are no launches for arrows to begin in.
    flows = None if reader.sources.selection.models else itertools.count(1)
    start_ups = [
        e for name, make in OF_JOURNALS.items() for t in reader.batches(name) for e in make(t)
    ]
    origin_ns = _origin(reader, start_ups, kept or [])
    start_ups += [kept_events(kept)] if kept else []

    def events_of(capture: Capture) -> Iterator[Table]:
        for name, make in OF_CAPTURES.items():
            for batch in reader.of_capture(name, capture):
                yield from make(capture, batch)
        for work in all_work(capture, with_tensors=True, with_unfinished=True):
            if len(work := reader.chosen(work, "start_ns", "model")):
                yield from work_events(capture, work, flows)

    def placed() -> Iterator[_Placed]:
        yield from tracks.place([concat(start_ups)] if start_ups else [])
        for capture in reader.captures(progress):
            yield from tracks.place(TimeOrdered(filter(len, events_of(capture))))

    size = out.write(
        f'{{"displayTimeUnit":"ns","otherData":{{"origin_ns":"{origin_ns}"}},"traceEvents":[\n'
        '{"ph":"M","name":"trace_source","pid":0,"args":{"name":"ge_prof"}}'.encode()
    )
    for pieces in ahead(lambda batch: _lines(batch, origin_ns), placed()):
        size += sum(map(out.write, pieces))
    return size + out.write(b"\n]}\n")
