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
from ge_prof.analysis._profile import Reader

# A rank is named if the others' collectives last this much longer than its own.
LEAST_LAG = 1.1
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
        codes, examples = group_rows([*names, rows["rank"]])
        for code, row in enumerate(rows[examples]):
            key = row["group"], row["op_type"], row["algorithm"], row["rank"], *whose.values()
            own, sums = rows[codes == code], self._collectives[key]
            sums.update(count=len(own), total_ns=int(own["duration_ns"].sum()))
            sums.update(
                {name: int(np.maximum(own[name], 0).sum()) for name in ("bytes", "wait_ns")}
            )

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
        collectives = [dict(zip(keys, key)) | dict(sums) for key, sums in self._collectives.items()]
        for entry in collectives:
            entry["rank"] = None if entry["rank"] < 0 else entry["rank"]
        collectives.sort(key=lambda entry: -entry["total_ns"])
        found = {"devices": self._devices(), "collectives": collectives, "links": self._by_link()}
        return found | {"stragglers": list(_stragglers(collectives))}


def _stragglers(collectives: list[Entry]) -> Iterator[Entry]:
    """All ranks leave a collective together, so the one that comes last has the shortest. That
    needs neither the hosts' clocks to agree, nor their captures to begin at one collective."""
    groups: dict[str | None, dict[tuple[str, int], list[Entry]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for entry in collectives:
        groups[entry["group"]][entry["process"], entry["device"]].append(entry)
    for group, ranks in groups.items():
        shared = set.intersection(*({x["type"] for x in own} for own in ranks.values()))
        if len(ranks) < 2 or not shared:
            continue
        means = {
            rank: sum(x["total_ns"] for x in alike) / sum(x["count"] for x in alike)
            for rank, own in ranks.items()
            if (alike := [x for x in own if x["type"] in shared])
        }
        last = min(means, key=means.__getitem__)
        others = (sum(means.values()) - means[last]) / (len(means) - 1)
        if others > LEAST_LAG * means[last]:
            who = {key: ranks[last][0][key] for key in ("rank", "host", "pid", "device")}
            yield (
                {"group": group}
                | who
                | {"ranks": len(means), "lag_ns": round(others - means[last])}
            )
