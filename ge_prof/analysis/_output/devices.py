"""The report's figures for each device, and for the communication between them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ge_prof.analysis._columns.table import Array, Entry, Table, extend, group_rows, text
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.collectives import communication_of
from ge_prof.analysis._decode.device import Device
from ge_prof.analysis._decode.operators import UNFINISHED
from ge_prof.analysis._decode.unfinished import STUCK
from ge_prof.analysis._decode.work import all_work
from ge_prof.analysis._output.host_calls import KINDS, SPANS, HostCalls
from ge_prof.analysis._output.idle import MOST_GAPS, Timeline, outermost_calls
from ge_prof.analysis._output.shortfalls import SlowClock, idle_cores_ns
from ge_prof.analysis._output.stragglers import Ranks, widened
from ge_prof.analysis._profile import Reader

INNER, INNER_UNFINISHED = "free_between_operators", "unfinished_between_operators_ns"
MOST_UNFINISHED = 1000
NO_EXTREMES = {"clock_skew_ns": 0, "lowest_mhz": None, "nominal_mhz": None}
OF_UNFINISHED = "host pid process device stream task model op_name op_type start_ns duration_ns"
NEVER_ENDED = "{:,} task(s) on a device began and never ended, as after a hang or a fault"


def working(sections: Entry) -> list[Entry]:
    return [x for x in sections["devices"] if x["computing_ns"] or x["communication_ns"]]


def _whose(capture: Capture, device: Device) -> Entry:
    return {
        "host": capture.hostname,
        "pid": capture.pid,
        "process": capture.process,
        "device": device.number,
        "export": capture.path.name if capture.export else None,
    }


def _on_its_clock(device: Device, times: Array) -> Array:
    """A skew of microseconds is left in the tables, but would decide each short gap's cause."""
    if device.clock is device.aligned:
        return times
    return np.where(times < 0, times, times - (device.align(times) - times))


class Devices:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.timelines: list[tuple[Entry, Timeline]] = []
        self._of_capture: list[Timeline] = []
        self._extremes: dict[tuple[Any, ...], Entry] = {}
        self._links: list[Entry] = []
        self._unfinished: list[Entry] = []
        self._stuck = 0
        self._ranks = Ranks()
        self._collectives: dict[tuple[Any, ...], Counter[str]] = defaultdict(Counter)
        self._extents: dict[tuple[Any, ...], Entry] = {}

    def work(self, capture: Capture) -> Iterator[Table]:
        """The chosen work, which it looks at as it passes."""
        devices = {device.number: device for device in capture.devices}
        calls = list(self._reader.of_capture(SPANS, capture)) if devices else []
        timelines = {
            number: Timeline(HostCalls(calls, partial(_on_its_clock, device)), not capture.export)
            for number, device in devices.items()
        }
        clocks = {number: SlowClock(device) for number, device in devices.items()}
        for batch in all_work(capture, with_unfinished=True):
            self._list_unfinished(batch)
            device = devices[int(batch["device"][0])]
            if capture.has_start_times and len(busy := self._in_window(batch)):
                timelines[device.number].add(extend(busy, time=_on_its_clock(device, busy["time"])))
            if len(batch := self._reader.chosen(batch, "start_ns", "model")):
                clocks[device.number].add(batch)
                is_open = batch["role"] == UNFINISHED
                if len(batch := batch[~is_open] if is_open.any() else batch):
                    yield extend(batch, idle_cores_ns=idle_cores_ns(device, batch))
        self._of_capture = list(timelines.values())
        for device in capture.devices:
            self._finish(capture, device, timelines[device.number], clocks[device.number])

    def _in_window(self, work: Table) -> Table:
        """With the rest of what was under way as it began, or that time would look free."""
        starts, since = work["start_ns"], self._reader.sources.selection.window.since
        if starts[0] < since:
            ends = starts + work["duration_ns"]
            starts = np.where(
                (ends > since) & (work["role"] != UNFINISHED), starts.clip(since), starts
            )
            work = extend(work, start_ns=starts, duration_ns=ends - starts)
        return self._reader.chosen(work, "start_ns", "model")

    def _finish(
        self, capture: Capture, device: Device, timeline: Timeline, clock: SlowClock
    ) -> None:
        timeline.finish()
        whose = _whose(capture, device) | {"chip": device.chip_name}
        self.timelines.append((whose, timeline))
        launches, missing = capture.launched.get(device.number, (0, 0))
        timeline.facts = {
            "launches": launches,
            "launches_without_task": missing,
            "slow_clock_ns": clock.lost_ns,
        }
        extremes = self._extremes.setdefault(tuple(whose.values()), dict(NO_EXTREMES))
        skew_ns = device.skew_ns if timeline.first_ns else 0
        extremes["clock_skew_ns"] = max(extremes["clock_skew_ns"], skew_ns, key=abs)
        lowest = filter(None, (extremes["lowest_mhz"], clock.lowest_mhz))
        extremes |= {
            "lowest_mhz": min(lowest, default=None),
            "nominal_mhz": round(device.nominal_mhz) or None,
        }
        self._add_communication(capture, device)

    def _list_unfinished(self, work: Table) -> None:
        """Those that overlap the window, wherever they began."""
        if not (is_open := work["role"] == UNFINISHED).any():
            return
        work, since = work[is_open], self._reader.sources.selection.window.since
        nearest = np.clip(since, work["start_ns"], work["start_ns"] + work["duration_ns"])
        work = self._reader.chosen(extend(work, nearest=nearest), "nearest", "model")
        self._stuck += int((work["fate"] == STUCK).sum())
        for task in work[: MOST_UNFINISHED - len(self._unfinished)]:
            entry = {name: task[name] for name in OF_UNFINISHED.split()}
            self._unfinished.append(entry | {"stuck": task["fate"] == STUCK})

    @property
    def warnings(self) -> list[str]:
        return [NEVER_ENDED.format(self._stuck)] if self._stuck else []

    def name_calls(self, spans: Table) -> None:
        """For the spans of the capture whose work has just passed."""
        for timeline in self._of_capture:
            timeline.name_calls(spans)

    def _add_communication(self, capture: Capture, device: Device) -> None:
        if not (found := communication_of(capture, device)):
            return
        whose = _whose(capture, device)
        self._links += [
            whose | {"link": k, "bytes": b, "duration_ns": ns} for k, (b, ns) in found.links.items()
        ]
        rows = self._reader.chosen(found.collectives, "start_ns", None) if self._is_whole else None
        if not rows:
            return
        names = [text(rows, name).codes for name in ("group", "op_type", "algorithm")]
        sizes = np.frexp(np.maximum(rows["bytes"], 0))[1]  # within a factor of two
        codes, examples = group_rows([*names, rows["rank"], sizes])
        for code, row in enumerate(rows[examples]):
            own, rank = rows[codes == code], None if row["rank"] < 0 else row["rank"]
            sums = {"count": len(own), "total_ns": int(own["duration_ns"].sum())}
            first_ns, last_ns = own["start_ns"].min(), (own["start_ns"] + own["duration_ns"]).max()
            extent = {"first_ns": int(first_ns), "last_ns": int(last_ns)}
            who = whose | {"rank": rank} | extent
            if "full_name" in own.columns:  # it has the collective's number in its group
                for name, ns in zip(own["full_name"].tolist(), own["duration_ns"].tolist()):
                    self._ranks.add(row["group"], name, who, 1, ns)
            else:
                kind = row["op_type"], int(sizes[examples[code]])
                self._ranks.add(row["group"], kind, who, sums["count"], sums["total_ns"])
            known = {name: own[name][own[name] >= 0] for name in ("bytes", "wait_ns")}
            sums |= {name: int(values.sum()) for name, values in known.items() if len(values)}
            key = row["group"], row["op_type"], row["algorithm"], rank, *whose.values()
            self._collectives[key].update(sums)
            extent["max_ns"] = int(own["duration_ns"].max())
            self._extents[key] = widened(self._extents.get(key, extent), extent)

    @property
    def _is_whole(self) -> bool:
        """With some models left out, their time would look free."""
        return not self._reader.sources.selection.models

    def _devices(self) -> list[Entry]:
        merged: dict[tuple[Any, ...], Entry] = {}
        for whose, timeline in self.timelines:
            if timeline.first_ns is not None or timeline.facts["launches"]:
                key = tuple(whose.values())
                blank: Entry = {"gaps": [], INNER: Counter(), "idle_in_calls": Counter()}
                entry = merged.setdefault(key, whose | blank | self._extremes[key])
                inner = timeline.between_operators()
                figures = timeline.figures() | {INNER_UNFINISHED: inner.pop("unfinished_ns")}
                entry["idle_in_calls"].update({kind: inner.pop(kind) for kind in KINDS})
                entry[INNER].update(inner)
                entry |= {x: entry.get(x, 0) + n for x, n in (figures | timeline.facts).items()}
                gaps = [gap | {"calls": outermost_calls(gap["calls"])} for gap in timeline.gaps]
                entry["gaps"] = sorted(entry["gaps"] + gaps, key=lambda x: -x["duration_ns"])[
                    :MOST_GAPS
                ]
        return list(merged.values())

    def _by_link(self) -> list[Entry]:
        merged: dict[tuple[Any, ...], Entry] = {}
        for link in self._links:
            key = link["process"], link["device"], link["link"]
            entry = merged.setdefault(key, link | {"bytes": 0, "duration_ns": 0})
            entry |= {name: entry[name] + link[name] for name in ("bytes", "duration_ns")}
        return [
            x | {"bytes_per_second": x["bytes"] * 1e9 / max(x["duration_ns"], 1)}
            for x in merged.values()
        ]

    def sections(self) -> Entry:
        unfinished = {"unfinished_tasks": self._unfinished}
        if not self._is_whole:
            return {"devices": [], "collectives": [], "links": [], "stragglers": []} | unfinished
        keys = ("group", "type", "algorithm", "rank", "host", "pid", "process", "device", "export")
        unknown = {"bytes": None, "wait_ns": None}
        collectives: list[Entry] = [
            dict(zip(keys, k)) | unknown | dict(x) | self._extents[k]
            for k, x in self._collectives.items()
        ]
        collectives.sort(key=lambda entry: -entry["total_ns"])
        ranks = {(x["process"], x["device"]): x["rank"] for x in collectives[::-1]}
        devices = [x | {"rank": ranks.get((x["process"], x["device"]))} for x in self._devices()]
        found = {"devices": devices, "collectives": collectives, "links": self._by_link()}
        return found | unfinished | {"stragglers": list(self._ranks.stragglers())}
