"""The report's figures for each device, and for the communication between them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from ge_prof.analysis._columns.table import Table, group_rows, text
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.collectives import communication_of
from ge_prof.analysis._decode.device import Device
from ge_prof.analysis._decode.work import all_work
from ge_prof.analysis._output.idle import MOST_GAPS, Timeline, outermost_calls
from ge_prof.analysis._output.stragglers import Ranks
from ge_prof.analysis._profile import Reader

INNER = "free_between_operators"

Entry = dict[str, Any]


def _whose(capture: Capture, device: Device) -> Entry:
    return {
        "host": capture.hostname,
        "pid": capture.pid,
        "process": capture.process,
        "device": device.number,
    }


class Devices:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.timelines: list[tuple[Entry, Timeline]] = []
        self._of_capture: list[Timeline] = []
        self._links: list[Entry] = []
        self._ranks = Ranks()
        self._collectives: dict[tuple[Any, ...], Counter[str]] = defaultdict(Counter)

    def work(self, capture: Capture) -> Iterator[Table]:
        """The chosen work, which it looks at as it passes."""
        timelines = {device.number: Timeline() for device in capture.devices}
        for batch in all_work(capture):
            if len(batch := self._reader.chosen(batch, "start_ns", "model")):
                timelines[int(batch["device"][0])].add(batch)
                yield batch
        self._of_capture = list(timelines.values())
        for device in capture.devices:
            timelines[device.number].finish()
            whose = _whose(capture, device) | {"chip": device.chip_name}
            self.timelines.append((whose, timelines[device.number]))
            self._add_communication(capture, device)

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
            kind = row["op_type"], int(sizes[examples[code]])
            who = whose | {"rank": rank}
            self._ranks.add(row["group"], kind, who, sums["count"], sums["total_ns"])
            known = {name: own[name][own[name] >= 0] for name in ("bytes", "wait_ns")}
            sums |= {name: int(values.sum()) for name, values in known.items() if len(values)}
            key = row["group"], row["op_type"], row["algorithm"], rank, *whose.values()
            self._collectives[key].update(sums)

    @property
    def _is_whole(self) -> bool:
        """With some models left out, their time would look free."""
        return not self._reader.sources.selection.models

    def _devices(self) -> list[Entry]:
        merged: dict[tuple[Any, ...], Entry] = {}
        for whose, timeline in self.timelines:
            if timeline.first_ns is not None:
                entry = merged.setdefault(
                    tuple(whose.values()), whose | {"gaps": [], INNER: Counter()}
                )
                entry[INNER].update(timeline.between_operators())
                entry |= {key: entry.get(key, 0) + ns for key, ns in timeline.figures().items()}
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
        if not self._is_whole:
            return {"devices": [], "collectives": [], "links": [], "stragglers": []}
        keys = ("group", "type", "algorithm", "rank", "host", "pid", "process", "device")
        unknown = {"bytes": None, "wait_ns": None}
        collectives: list[Entry] = [
            dict(zip(keys, k)) | unknown | dict(x) for k, x in self._collectives.items()
        ]
        collectives.sort(key=lambda entry: -entry["total_ns"])
        found = {"devices": self._devices(), "collectives": collectives, "links": self._by_link()}
        return found | {"stragglers": list(self._ranks.stragglers())}
