"""One PROF_* folder: whose it is, what it lost, and its host and device parts."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ge_prof.analysis._columns.table import Array, Column, Table, Text, repeat
from ge_prof.analysis._decode import owners
from ge_prof.analysis._decode.device import Device
from ge_prof.analysis._decode.host import MARKER, MARKER_STREAMS, SPAN, SPAN_STREAMS, Host
from ge_prof.analysis._decode.launches import Launches
from ge_prof.analysis._decode.model_names import ModelNames, labelled
from ge_prof.analysis._decode.om.loaded import Graphs
from ge_prof.analysis._decode.skew import aligned_clock, offset_of_ends
from ge_prof.analysis._decode.spans import Test
from ge_prof.analysis._decode.ts_track import KEYPOINT
from ge_prof.analysis._store.clock import Clock, Steps
from ge_prof.analysis._store.find import PART_NAME
from ge_prof.analysis._store.folder import Folder, number
from ge_prof.analysis._store.journal import Journal
from ge_prof.analysis._store.records import Layout, dtype_of
from ge_prof.analysis._store.ring import read_ring
from ge_prof.analysis._store.unread import why_not_read
from ge_prof.analysis._store.window import ALWAYS, EARLIEST, LATEST, Window

FORMAT = 1
GAP_ENDS = ("since_ns", "until_ns")
GAP = Layout(dtype_of(16, {end: ("<u8", 8 * n) for n, end in enumerate(GAP_ENDS)}))
CLOSING_NS = 10 * 10**9
NANO_HOSTNAME = "LiteOs"  # what nano writes on every machine
LOSSES = {
    "refused": "dropped before they reached the writer",
    "unwritten": "dropped because they could not be written",
    "aged_out": "deleted under the storage limit",
}


class Export(Protocol):
    """Where rows come from that are not decoded from records. See exported.py."""

    def work(self, device: Device, with_tensors: bool) -> Iterator[Table]: ...

    def spans(self, test: Test | None) -> Iterator[Table]: ...


class Capture:
    export: Export | None = None
    has_start_times = True

    def __init__(self, path: Path, warnings: list[Any]) -> None:
        self.path, self._warnings = path, warnings
        self.journal: Journal | None = None
        self.dropped = 0
        self.communication: dict[int, Any] = {}  # by device, for collectives.py
        self.launched: dict[int, tuple[int, int]] = {}  # by device: all, and those with no task
        self.is_closed = False
        self._owners: dict[int, dict[int, int]] = {}  # by device
        self.host = Host(Folder(path / "host", None, warnings))
        matches = [PART_NAME.fullmatch(entry.name) for entry in path.glob("device_*")]
        numbers = sorted(int(match[1]) for match in matches if match)
        self.devices = [
            Device(Folder(path / f"device_{n}", n, warnings), self.host, self._skew)
            for n in numbers
        ]
        self._parts: list[Host | Device] = [self.host, *self.devices]
        info = next((part.folder.info for part in self._parts if part.folder.info), {})
        self.pid = number(info.get("pid"))
        self.hostname = str(info.get("hostname") or "").replace(NANO_HOSTNAME, "") or None

    def _skew(self, device: Device) -> Clock:
        """A history's launches and tasks are too patchy to correct its anchors by."""
        return device.anchored if self.is_history else aligned_clock(device, self.launches)

    @cached_property
    def is_history(self) -> bool:
        return self.host.folder.json("ge_prof.json").get("history") is True

    @cached_property
    def _gaps(self) -> tuple[Array, Array]:
        """Where each begins, in order; and how far those up to it reach."""
        gaps = self.host.streams.records(r"ge_prof_gaps\.data", GAP)
        since, until = (
            gaps[end].astype(np.int64) + self.host.folder.to_wall(0) for end in GAP_ENDS
        )
        order = np.argsort(since)
        return since[order], np.append(EARLIEST, np.maximum.accumulate(until[order]))

    def lacks(self, since: Any, until: Any) -> Any:
        """Whether a history has left out records from between those times."""
        starts, reached = self._gaps
        return reached[np.searchsorted(starts, until, "right")] >= since

    def again(self, window: Window) -> Capture:
        """Another reader of it, for that window, whose warnings go nowhere."""
        other = Capture(self.path, [])
        other.journal, other.hostname = self.journal, self.hostname
        for own, its in zip(self._parts, other._parts):
            its.folder.step_ns = own.folder.step_ns
        other.open(ALWAYS if self.is_history else window)
        return other

    @property
    def process(self) -> str:
        """What tells its process from another with its pid, as in another container."""
        return self.journal.token if self.journal else self.path.name

    @property
    def start_ns(self) -> int:
        return self.host.folder.start_ns

    def ended_before(self, time_ns: int) -> bool:
        """Its end was noted a little before its last records were stored."""
        anchors, folder = self.host.folder.anchors, self.host.folder
        return len(anchors) == 2 and folder.to_wall(anchors[1].raw_ns) + CLOSING_NS < time_ns

    def open(self, window: Window) -> None:
        """Takes stock of what it holds now. Before this, only its text files have been read."""
        ledger = self._read_ledger(self._warnings)
        self.is_closed = is_closed = ledger.get("state") != "open" and any(
            p.folder.text("end_info") for p in self._parts
        )
        for part in self._parts:
            part.streams.check(is_closed)
            part.streams.has_gaps |= self.is_history
            self._warnings += why_not_read(part.streams.names(".*"))
        # A window's records are found by their stamps, which a large skew makes useless.
        is_skewed = window != ALWAYS and any(map(offset_of_ends, self.devices))
        for part in self._parts:
            part.folder.chosen, part.folder.window = window, ALWAYS if is_skewed else window
        begun, stated = (
            sum(part.streams.slices_begun for part in self._parts),
            number(ledger.get("slices")),
        )
        if stated and begun < stated and not number(ledger.get("unwritten")):
            self._warnings.append(f"{self.path}: {stated - begun} of its last slices are missing")
        elif is_closed and not ledger and not self.host.streams.slices_begun and begun:
            self.host.folder.warn("it holds no records, though the devices' folders do", "data")

    def rest(self) -> None:
        """Frees what can be large, until it is next wanted."""
        vars(self).pop("launches", None)
        self.communication.clear()
        for part in self._parts:
            part.rest()

    @cached_property
    def launches(self) -> Launches:
        return Launches(self.host)

    def extent(self) -> list[int]:
        """Some of the host's first times and some of its last, from the ends of its streams."""
        times = []
        for pattern, layout in ((SPAN_STREAMS, SPAN), (MARKER_STREAMS, MARKER)):
            stamps = self.host.streams.ends(pattern, layout)[layout.stamp]
            times += self.host.folder.host_clock.time(stamps[stamps != 0]).tolist()
        return times

    def _read_ledger(self, warnings: list[Any]) -> dict[str, Any]:
        """Only our collectors keep one. While it says "open", records may wait in the ring."""
        ledger = self.host.folder.json("ge_prof.json")
        if (number(ledger.get("format")) or FORMAT) > FORMAT:
            warnings.append(f"{self.path}: written by a newer ge_prof; upgrade to read all of it")
        if ledger.get("state") == "open":
            ring = read_ring(str(ledger.get("ring")))
            for part in self._parts:
                part.streams.ring = ring
            if ring:
                ledger |= ring.losses
            elif self.host.folder.json("ge_prof.json").get("state") == "open":
                warnings.append(
                    f"{self.path}: not closed, and its ring cannot be read here; "
                    "the records of its last quarter second may be missing"
                )
        counts = {cause: number(ledger.get(cause)) or 0 for cause in LOSSES}
        warnings += [f"{self.path}: {n} records were {LOSSES[c]}" for c, n in counts.items() if n]
        self.dropped = sum(counts.values())
        return ledger

    def adopt(self, naming: Journal | None, same_pid: list[Journal]) -> None:
        """Finds its process's journal: the one that names it, or else one with its pid."""
        # Pids come round again, as in a restarted container, so the nearest in time is taken.
        same_pid = [] if naming else [j for j in same_pid if self.hostname in (j.host, None)]
        if naming:
            self.journal = naming
        elif same_pid and self.pid is not None:
            start = min((anchor.wall_ns for anchor in self.host.folder.anchors), default=0)
            self.journal = min(
                same_pid, key=lambda j: min(abs(event["time_ns"] - start) for event in j.events)
            )
        if self.journal:
            self.hostname = self.journal.host or self.hostname

    def settle_clock(self, steps: Steps) -> None:
        for folder in (part.folder for part in self._parts):
            for began in folder.anchors[:1]:
                folder.step_ns = steps.since(began.raw_ns)

    @cached_property
    def _loads(self) -> list[dict[str, Any]]:
        every = self.journal.loads.values() if self.journal else ()
        return [x for x in every if x.get("model_id") is not None and "start_ns" in x]

    @cached_property
    def graphs(self) -> Graphs:
        folder = self.host.folder
        until = folder.to_wall(folder.anchors[1].raw_ns) if folder.anchors[1:] else LATEST
        loads = (x for x in self._loads if x["start_ns"] <= until)
        loads = (x for x in loads if (x.get("unload_ns") or LATEST) >= folder.start_ns)
        return Graphs(loads, self._warnings.append)

    def _owners_on(self, device: Device) -> dict[int, int]:
        if device.number not in self._owners:
            has_runs = device.ts_track[KEYPOINT].blocks
            self._owners[device.number] = owners.by_runs(device, self.launches) if has_runs else {}
        return self._owners[device.number]

    @cached_property
    def aliases(self) -> dict[int, int]:
        """For each id that GE has given a model's part, the id that the program knows."""
        known = {load["model_id"] for load in self._loads}
        parts = [(id_, time) for id_, time, _ in self.host.graph_names if id_ not in known]
        if not parts:
            return {}
        ids, times = np.array(parts, np.int64).T
        loaded = owners.by_journal(self._loads, self.host.folder, times, np.zeros_like(ids))
        found = {id_: owner for id_, owner in zip(ids.tolist(), loaded.tolist()) if owner >= 0}
        for device in self.devices:
            found |= {id_: owner for id_, owner in self._owners_on(device).items() if id_ >= 0}
        return found

    def owners_of(self, device: Device, tasks: Table) -> Array:
        """The model's id for static tasks, given the host's `model_id`, `time` and `thread`."""
        ids, parts = tasks["model_id"], owners.part_of(tasks["model_id"], tasks["stream"])
        dynamic = {k: v for k, v in self.aliases.items() if owners.is_dynamic(v)}
        found = owners.replaced(parts, dynamic | self._owners_on(device))
        if len(rows := np.flatnonzero((found < 0) & (parts < 0))):
            times, threads = tasks["time"][rows], tasks["thread"][rows]
            found[rows] = owners.by_journal(self._loads, self.host.folder, times, threads)
        return np.where(found >= 0, found, ids).astype(np.uint32)

    @cached_property
    def model_names(self) -> ModelNames:
        journaled = [(load["model_id"], load["start_ns"], load["model"]) for load in self._loads]
        graphs, aliases = self.host.graph_names, self.aliases
        firsts = {aliases[id_]: (time, name) for id_, time, name in graphs[::-1] if id_ in aliases}
        of_parts = [(owner, *naming) for owner, naming in firsts.items()]
        recorded = labelled(self.host.load_records, self._loads)
        return ModelNames(recorded, journaled, graphs, of_parts, aliases=aliases)

    def name_in_files(self, label: str) -> str:
        """What the collector was told that a model is called."""
        loads = self.journal.loads.values() if self.journal else ()
        return next((load["name"] for load in loads if load["model"] == label), label)

    def table(self, columns: dict[str, Column], optional: tuple[str, ...] = ()) -> Table:
        """A table whose rows say which process and capture they are from."""
        count = len(next(iter(columns.values())))
        origin: dict[str, Column] = {
            "host": Text.constant(self.hostname, count),
            "pid": repeat(-1 if self.pid is None else self.pid, count),
        }
        source = {"capture": self.path.name, "process": self.process}
        columns = columns | {name: Text.constant(value, count) for name, value in source.items()}
        return Table(origin | columns, ("pid", *optional))
