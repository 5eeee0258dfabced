"""Reads the monitor's files. See schemas/monitor.json."""

from __future__ import annotations

import json
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ge_prof._in_process.locks import is_locked
from ge_prof.analysis._store.window import Window

VERSION = 1
FILE_NAME = re.compile(r"(ge_prof_(\d{1,9})_([A-Z]+))\.(\d+)\.(?:totals\.json|(\d+)\.ndjson)")
ARCHIVE = "ge_prof_pruned_totals.json"
# A log can be large, so its lines are chosen by their first members, and only then parsed.
MINUTE = re.compile(rb'"kind": ?"minute", ?"start_ns": ?(\d{1,19}), ?"end_ns": ?(\d{1,19}),')
KEPT = re.compile(rb'"start_ns": ?(\d{1,19}), ?"duration_ns": ?(\d{1,19}), ?"result": ?"(.)')
LONGEST_SILENCE_NS = 15 * 10**9  # an idle keeper writes every 10 s
CLOCK_SLACK_NS = 3600 * 10**9  # between a file's time and its lines'

Entry = dict[str, Any]
TEXT, NUMBER, LIST = (str, type(None)), (int,), (list,)
SERIES: Entry = {"kind": (str,), "name": (str,), "buckets": (str,), "path": TEXT}
SERIES |= dict.fromkeys(["series", "count", "failed", "total_ns", "max_ns"], NUMBER)
SPAN = {"kind": (str,), "whose": (str,), "at_ns": NUMBER, "for_ns": NUMBER, "text": TEXT}
WORK: Entry = {"kind": (str,), "result": (str,), "id": TEXT, "spans": LIST}
WORK |= {"start_ns": NUMBER, "duration_ns": NUMBER}
TOTALS = {"failed_loads": NUMBER, "dropped": NUMBER, "series": LIST}
MINUTE_SHAPE = {"start_ns": NUMBER, "end_ns": NUMBER, "number": NUMBER, "series": LIST}


def _fits(entry: Any, shape: dict[str, Any]) -> bool:
    """Whether it has those members, of those types."""
    if type(entry) is not dict:
        return False
    for name, kinds in shape.items():  # noqa: SIM110 - all() takes twice as long
        if type(entry.get(name)) not in kinds:
            return False
    return True


def _is_work(entry: Any) -> bool:
    return _fits(entry, WORK) and all(_fits(span, SPAN) for span in entry["spans"])


def _has_series(entry: Any, shape: dict[str, Any]) -> bool:
    return _fits(entry, shape) and all(_fits(series, SERIES) for series in entry["series"])


def _is_minute(entry: Any) -> bool:
    return _has_series(entry, MINUTE_SHAPE)


def _parse(text: bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _read(path: Path, warnings: list[str]) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() else None
    except FileNotFoundError:  # it has just been pruned
        return None
    except OSError as error:
        warnings.append(f"{path}: {error.strerror}")
        return None


def read_totals(path: Path, warnings: list[str]) -> Entry | None:
    if (text := _read(path, warnings)) is None:
        return None
    totals: Entry = _parse(text)
    if _fits(totals, {"version": NUMBER}) and totals["version"] > VERSION:
        warnings.append(f"{path}: written by a newer ge_prof; upgrade to be sure of reading it all")
    if _has_series(totals, TOTALS):
        return totals
    warnings.append(f"{path}: cut or damaged, and skipped")
    return None


class Kept(NamedTuple):
    """One that has not been parsed yet. It is at `offset` in a log, or else it is `entry`."""

    duration_ns: int
    start_ns: int
    has_failed: bool
    path: Path | None
    offset: int
    entry: Entry | None = None


class MonitorFiles:
    """What one process wrote from an init to its deinit."""

    def __init__(self, stem: Path, logs: dict[int, Path], warnings: list[str]) -> None:
        match = FILE_NAME.fullmatch(f"{stem.name}.totals.json")
        assert match
        self.name, self.folder, self._warnings = match[0], stem.parent, warnings
        self.pid, self.process = int(match[2]), match[3]
        self._logs = [logs[number] for number in sorted(logs)]
        self.has_lost_minutes = min(logs, default=0) > 0
        # In this order, a process that ends meanwhile is not taken for one that died.
        is_held = is_locked(self.folder / f"{match[1]}.jsonl")
        totals = read_totals(self.folder / self.name, warnings)
        self.has_totals = totals is not None
        self.totals: Entry = totals or {"series": [], "failed_loads": 0, "dropped": 0}
        self.is_alive = is_held and not self.totals.get("closed")
        host, time_ns = self.totals.get("host"), self.totals.get("time_ns")
        self.host = host if isinstance(host, str) else None
        self.time_ns = time_ns if type(time_ns) is int else 0
        self.silence_ns = time.time_ns() - self.time_ns if self.is_alive and self.time_ns else 0
        if self.silence_ns > LONGEST_SILENCE_NS:
            warnings.append(
                f"pid {self.pid} has written nothing for {self.silence_ns // 10**9:,} s, so its "
                "figures are that old; its disk may be full, or the process stopped"
            )
        self.series = {series["series"]: series for series in self.totals["series"]}

    def _listed(self, key: str) -> list[Entry]:
        items = self.totals.get(key)
        return list(filter(_is_work, items)) if isinstance(items, list) else []

    @cached_property
    def running(self) -> list[Entry]:
        return self._listed("running")

    def _texts(self, window: Window) -> Iterator[tuple[Path, bytes]]:
        for path in self._logs:
            try:
                is_old = path.stat().st_mtime_ns + CLOCK_SLACK_NS < window.since
            except OSError:
                is_old = False
            if not is_old and (text := _read(path, self._warnings)):
                yield path, text

    def _line_at(self, path: Path, text: bytes, offset: int, is_sound: Any) -> Entry | None:
        end = text.find(b"\n", offset)
        entry: Entry = _parse(text[text.rfind(b"\n", 0, offset) + 1 : end if end >= 0 else None])
        if is_sound(entry):
            return entry
        if end >= 0 or not self.is_alive:  # or else it is being written
            self._warnings.append(f"{path}: cut or damaged lines were skipped")
        return None

    def minutes(self, window: Window) -> Iterator[Entry]:
        """Those that overlap the window. The open one is in the totals, and soon in a log too."""
        last = self.totals.get("minute")
        last = last if _is_minute(last) else None
        for path, text in self._texts(window):
            for match in MINUTE.finditer(text):
                is_wanted = int(match[1]) < window.until and int(match[2]) >= window.since
                if is_wanted and (minute := self._line_at(path, text, match.start(), _is_minute)):
                    last = None if last and last["number"] == minute["number"] else last
                    yield minute
        if last and last["start_ns"] < window.until and last["end_ns"] >= window.since:
            yield last

    def kept(self, window: Window) -> Iterator[Kept]:
        """Those that began in the window."""
        latest = {entry["duration_ns"]: entry for entry in self._listed("kept")}
        since, until = window
        for path, text in self._texts(window):
            for match in KEPT.finditer(text):
                start, duration = int(match[1]), int(match[2])
                if duration in latest and abs(latest[duration]["start_ns"] - start) < 10**9:
                    del latest[duration]
                if since <= start < until:
                    yield Kept(duration, start, match[3] == b"f", path, match.start())
        for entry in self._listed("kept"):
            if entry["duration_ns"] in latest and since <= entry["start_ns"] < until:
                times = entry["duration_ns"], entry["start_ns"]
                yield Kept(*times, entry["result"] == "failed", None, 0, entry)

    def parse(self, kept: Kept) -> Entry | None:
        if kept.path is None:
            return kept.entry
        head = len(b'\n{"version": 1, "kind": "execution", ')
        try:
            with kept.path.open("rb") as file:
                start = file.seek(max(kept.offset - head, 0))
                text = file.read(kept.offset - start) + file.readline()
        except FileNotFoundError:
            return None
        return self._line_at(kept.path, text, kept.offset - start, _is_work)


def read_monitors(paths: Iterable[Path], warnings: list[str]) -> list[MonitorFiles]:
    """A set that is in two folders is read from the first."""
    sets: dict[Path, dict[int, Path]] = defaultdict(dict)
    for path in paths:
        if match := FILE_NAME.fullmatch(path.name):
            logs = sets[path.with_name(f"{match[1]}.{match[4]}")]
            logs |= {int(match[5]): path} if match[5] else {}
    stems = {stem.name: stem for stem in reversed(sets)}.values()
    return [MonitorFiles(stem, sets[stem], warnings) for stem in sorted(stems)]
