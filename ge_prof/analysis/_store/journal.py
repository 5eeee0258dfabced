"""Reads journals: the module's own log of loads. See schemas/journal.json."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ge_prof.analysis._store.clock import Anchor, Steps
from ge_prof.analysis._store.memo import Memo

VERSION = 1
TEXT_FIELDS = (
    "event",
    "load",
    "process",
    "host",
    "name",
    "path",
    "soc",
    "note",
    "result",
    "error",
    "boot",
    "cann_message",
    "device_soc",
    "providers",
    "asked_providers",
)
NUMBER_FIELDS = (
    "version",
    "time_ns",
    "raw_ns",
    "pid",
    "size",
    "device",
    "model_id",
    "duration_ns",
    "dropped",
    "digest",
    "host_bytes",
    "device_bytes",
    "age_ns",
    "thread",
)

LOAD_EVENTS = ("load_begin", "load_end", "first_run", "load_name", "unload")

Event = dict[str, Any]


@dataclass
class Journal:
    """What one process wrote, in one file or several."""

    token: str
    path: Path
    boot: str | None = None  # the same for processes that share their clocks
    pid: int | None = None
    host: str | None = None
    dropped: int = 0
    is_monitored: bool = False
    folders: set[str] = field(default_factory=set)  # the names of its captures
    folders_beside: set[str] = field(default_factory=set)  # those that were made in its own folder
    events: list[Event] = field(default_factory=list)

    def take(self, event: Event) -> None:
        self.dropped = max(self.dropped, event.get("dropped") or 0)
        kind = event["event"]
        if kind == "process":
            self.pid, self.host, self.boot = map(event.get, ("pid", "host", "boot"))
            self.is_monitored |= event.get("monitor") is True
        elif kind in ("capture_open", "capture_folder") and isinstance(event.get("folder"), str):
            self.folders.add(Path(event["folder"]).name)
            if Path(event["folder"]).parent.name == self.path.parent.name:
                self.folders_beside.add(Path(event["folder"]).name)
        elif kind == "history" and isinstance(event.get("folder"), str):
            self.folders.add(Path(event["folder"]).name)
        self.events.append(event)

    def anchors(self) -> list[Anchor]:
        """A load's end is its start plus its duration, and no reading of the wall clock."""
        read = [e for e in self.events if e.get("raw_ns") and e["event"] != "load_end"]
        return [Anchor(event["raw_ns"], event["time_ns"]) for event in read]

    def settle_clock(self, steps: Steps) -> None:
        for event in (event for event in self.events if event.get("raw_ns")):
            took = (event.get("duration_ns") or 0) if event["event"] == "load_end" else 0
            event["time_ns"] = max(event["time_ns"] + steps.since(event["raw_ns"] - took), 0)

    @property
    def start_ns(self) -> int | None:
        """When its process began."""
        first = next((e for e in self.events if e["event"] == "process"), {})
        return first["time_ns"] - first["age_ns"] if first.get("age_ns") is not None else None

    @cached_property
    def thread_names(self) -> dict[int, str]:
        """The first that each was given: Python's come before the system's."""
        named = (e for e in reversed(self.events) if e["event"] == "thread" and e.get("name"))
        return {event.get("thread", 0): event["name"] for event in named}

    @cached_property
    def loads(self) -> dict[str, dict[str, Any]]:
        """With those that it inherited."""
        loads: dict[str, dict[str, Any]] = {}
        for event in self.events:
            if event["event"] in LOAD_EVENTS and event.get("load"):
                _take_load(loads.setdefault(event["load"], {"result": "unfinished"}), event)
        return loads


def _take_load(load: dict[str, Any], event: Event) -> None:
    kind = event["event"]
    if kind == "unload":
        load["unload_ns"] = event["time_ns"]
        return
    if kind == "first_run":
        load["first_run_ns"] = event.get("duration_ns")
        return
    if kind == "load_name":
        load["name"] = event.get("name")
        return
    load.update(event)
    if kind == "load_begin":
        load["start_ns"] = event["time_ns"]
    else:
        load.setdefault("start_ns", event["time_ns"] - (event.get("duration_ns") or 0))


def _parse(line: bytes) -> Event | None:
    try:
        event = json.loads(line.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None
    if not isinstance(event, dict) or any(event.get(k) is None for k in ("event", "time_ns")):
        return None
    texts = [event[key] for key in TEXT_FIELDS if event.get(key) is not None]
    numbers = [event[key] for key in NUMBER_FIELDS if event.get(key) is not None]
    sound = all(isinstance(value, str) for value in texts) and all(
        type(value) is int and 0 <= value < 2**63 for value in numbers
    )
    return event if sound else None


def _parse_all(data: bytes) -> dict[int, Event | None]:
    return {
        number: _parse(line) for number, line in enumerate(data.splitlines(), 1) if line.strip()
    }


def read_events(path: Path, memo: Memo, warnings: list[str]) -> list[Event]:
    parsed = memo.whole(path, _parse_all, warnings) or {}
    if bad := [number for number, event in parsed.items() if event is None]:
        warnings.append(f"{path}:{bad[0]}: {len(bad)} cut or damaged line(s) were skipped")
    events = [dict(event) for event in parsed.values() if event is not None]
    if any((event.get("version") or VERSION) > VERSION for event in events):
        warnings.append(f"{path}: written by a newer ge_prof; upgrade to be sure of reading it all")
    return events


def _identity(event: Event) -> tuple[Any, ...]:
    return event["event"], event["time_ns"], event.get("load"), event.get("thread")


def read_journals(paths: Iterable[Path], memo: Memo, warnings: list[str]) -> list[Journal]:
    """One Journal for each process."""
    by_process: dict[str, Journal] = {}
    for path in paths:
        events = read_events(path, memo, warnings)
        token = next((e.get("process") for e in events if e["event"] == "process"), None)
        if events:
            journal = by_process.setdefault(token or str(path), Journal(token or path.name, path))
            known = {_identity(event) for event in journal.events}
            for event in events:  # another file may be a copy of this one
                if _identity(event) not in known:
                    journal.take(event)
    return list(by_process.values())


def merge_loads(journals: Iterable[Journal]) -> list[dict[str, Any]]:
    """Each load once, though a forked child's journal repeats those of its parent."""
    merged: dict[str, dict[str, Any]] = {}
    for journal in journals:
        for key, load in journal.loads.items():
            if "start_ns" in load and (key not in merged or load.get("pid") == journal.pid):
                merged[key] = load | {"host": journal.host, "process": journal.token}
                merged[key]["process_start_ns"] = journal.start_ns
    return list(merged.values())
