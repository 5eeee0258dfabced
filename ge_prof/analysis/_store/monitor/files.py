"""What each process's monitor has stored, from an init to its deinit."""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ge_prof._in_process.locks import is_locked
from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._store.memo import Memo
from ge_prof.analysis._store.monitor import lines, records
from ge_prof.analysis._store.monitor.live import Live, read_live
from ge_prof.analysis._store.monitor.shapes import DAMAGED, Latest, Minute, Totals
from ge_prof.analysis._store.window import Window

STEM = re.compile(r"(ge_prof_(\d{1,9})_([A-Z]+))\.\d+")
FILE_NAME = re.compile(rf"({STEM.pattern})\.(?:totals(\.json)?|(\d+)\.(?:minutes|(ndjson)))")
LONGEST_SILENCE_NS = 15 * 10**9  # an idle keeper writes every 10 s
CLOCK_SLACK_NS = 3600 * 10**9  # between a file's time and its records'
MINUTE_NS, KEEPERS_TURN_NS = 60 * 10**9, 3 * 10**8
NOTHING = Latest(None, [])


def _checked(totals: Totals | None, path: Path, warnings: list[str]) -> Totals | None:
    if totals is DAMAGED:
        warnings.append(f"{path}: cut or damaged, and skipped")
        return None
    if totals and totals.facts["is_newer"]:
        warnings.append(f"{path}: written by a newer ge_prof; upgrade to be sure of reading it all")
    return totals


def read_archives(folder: Path, memo: Memo, warnings: list[str]) -> list[Totals]:
    """The sums of the totals that have been pruned there."""
    paths = {folder / form.ARCHIVE: form.totals for form in (lines, records)}
    found = (
        _checked(memo.whole(path, make, warnings), path, warnings) for path, make in paths.items()
    )
    return list(filter(None, found))


def _overlaps(minute: Minute, window: Window) -> bool:
    """The keeper ends a minute a little after the clock does."""
    late_ns = minute.end_ns % MINUTE_NS
    is_late = late_ns < KEEPERS_TURN_NS and minute.start_ns < minute.end_ns - late_ns
    return (
        minute.start_ns < window.until and minute.end_ns - (late_ns + 1) * is_late >= window.since
    )


def rank_of(work: Entry) -> int:
    """How slow it was: for a streamed response, that is its longest wait for a chunk."""
    return int(work.get("rank_ns") or work["duration_ns"])


class Kept(NamedTuple):
    """One that has not been parsed yet. It is at `offset` in a log, or else it is `entry`."""

    duration_ns: int
    start_ns: int
    failure: bytes | None  # the same for failures of one kind
    path: Path | None
    offset: int
    name: bytes | None  # of its series, and its id, if those are known yet
    id: bytes | None
    rank_ns: int
    is_joined: bool
    entry: Entry | None = None


class FileSet:
    """The files that have one stem."""

    def __init__(self) -> None:
        self.form: Any = records
        self.logs: dict[int, Path] = {}
        self.totals: Path | None = None
        self.live: Live | None = None


class MonitorFiles:
    def __init__(
        self, folder: Path, stem: str, files: FileSet, memo: Memo, warnings: list[str]
    ) -> None:
        match = STEM.fullmatch(stem)
        assert match
        self.folder, self.pid, self.process = folder, int(match[2]), match[3]
        self.name = f"{stem}.totals{'.json' * (files.form is lines)}"
        self.journal_name = f"{match[1]}.jsonl"
        self._path, self._form = files.totals or folder / self.name, files.form
        self._memo, self._warnings = memo, warnings
        self._present = b""  # its totals, if they are from its live state
        self.logs = [files.logs[number] for number in sorted(files.logs)]
        self.has_lost_minutes = min(files.logs, default=0) > 0
        totals, is_held = self._newest_totals(files.live)
        self.has_totals = totals is not None
        self.totals, self._series, self.running = totals or DAMAGED
        self.is_alive = is_held and not self.totals.get("closed")
        self.has_died = self.has_totals and not is_held and not self.totals.get("closed")
        self._has_lost_work = self.has_died or self.totals.get("exited") is True
        host, time_ns = self.totals.get("host"), self.totals.get("time_ns")
        self.host = host if isinstance(host, str) else None
        self.time_ns = time_ns if type(time_ns) is int else 0
        self.silence_ns = self._silence() if self.is_alive else 0

    def _read_totals(self) -> Totals | None:
        totals = self._memo.whole(self._path, self._form.totals, self._warnings)
        return _checked(totals, self._path, self._warnings)

    def _newest_totals(self, live: Live | None) -> tuple[Totals | None, bool]:
        """And whether its process still holds them."""
        present, is_held = read_live(live) if live else (b"", False)
        totals = None if present and live and not live.frozen_ns else self._read_totals()
        if present and live and (not totals or totals.facts["time_ns"] < live.frozen_ns):
            self._present = present
            return records.totals(present), is_held
        if present or (totals and totals.facts.get("closed")):
            return totals, is_held
        if (held := is_locked(self.folder / self.journal_name)) is None:
            written = totals.facts.get("time_ns") if totals else None
            is_fresh = type(written) is int and time.time_ns() - written < LONGEST_SILENCE_NS
            return totals, is_fresh
        if held:
            return totals, True
        # So that a process which has ended meanwhile is not taken for one that died.
        return self._read_totals(), False

    def _silence(self) -> int:
        written_ns = self.totals["written_ns"] if self._present else self.time_ns
        silence_ns: int = time.time_ns() - written_ns if written_ns else 0
        if silence_ns > LONGEST_SILENCE_NS:
            stale = "" if self._present else ", so its figures are that old"
            self._warnings.append(
                f"pid {self.pid} has written nothing for {silence_ns // 10**9:,} s{stale}; "
                "its disk may be full, or the process stopped"
            )
        return silence_ns

    @property
    def is_from_folder(self) -> bool:
        return not self._present

    @property
    def is_a_death(self) -> bool:
        return self.has_died and (not self.totals.get("is_pools") or bool(self.running))

    def each_series(self, only_models: bool = False) -> Iterable[Entry]:
        """Work that died with the process is among the failures."""
        return self._series(self._has_lost_work, only_models)

    @cached_property
    def series(self) -> dict[int, Entry]:
        return {series["series"]: series for series in self.each_series()}

    def _latest(self, window: Window) -> Latest:
        if self._present:
            return records.latest(self._present)
        if not self.has_totals or (
            not self.is_alive and 0 < self.time_ns + MINUTE_NS < window.since
        ):
            return NOTHING
        return self._memo.whole(self._path, self._form.latest, self._warnings) or NOTHING

    def _logs_in(self, window: Window) -> Iterator[Path]:
        for path in self.logs:
            try:
                if path.stat().st_mtime_ns + CLOCK_SLACK_NS >= window.since:
                    yield path
            except OSError:
                yield path

    def _warn_of_damage(self, path: Path) -> None:
        self._warnings.append(f"{path}: cut or damaged records were skipped")

    def memory(self, window: Window) -> list[tuple[int, int, int]]:
        """Moments, with the bytes that were then resident, and on devices; or -1."""
        logs = (
            self._memo.growing(x, self._form.minutes, self._warnings) for x in self._logs_in(window)
        )
        found = [(x.end_ns, *x.memory) for log in logs for x in log if x]
        if "device_bytes" in self.totals and not self.totals["closed"]:
            held = self.totals["device_bytes"].values()
            found.append((self.time_ns, self.totals["resident_bytes"], sum(held) if held else -1))
        return [one for one in found if window.holds(one[0])]

    def minutes(self, window: Window, parts: Sequence[Window] = ()) -> Iterator[Entry]:
        """Those that overlap the window, or if it has `parts`, one of those. The open one is in the
        totals, and soon in a log too. Their series include ACL's errors."""
        last = self._latest(window).minute
        for path in self._logs_in(window):
            for minute in self._memo.growing(path, self._form.minutes, self._warnings):
                if minute and last and last.number == minute.number:
                    last = None
                if minute and not any(_overlaps(minute, one) for one in parts or (window,)):
                    continue
                if minute and (series := minute.series(False)) is not None:
                    yield {"start_ns": minute.start_ns, "end_ns": minute.end_ns, "series": series}
                else:
                    self._warn_of_damage(path)
        if last and last.start_ns < window.until and last.end_ns >= window.since:
            series = last.series(self._has_lost_work) or []
            yield {"start_ns": last.start_ns, "end_ns": last.end_ns, "series": series}

    def kept(self, window: Window, but: Container[Path] = ()) -> Iterator[Kept]:
        """Those that began in the window, but for the ones in some logs."""
        latest, (since, until) = self._latest(window).kept, window
        unlogged = {entry["duration_ns"]: entry["start_ns"] for entry in latest}
        for path in (x for x in self._logs_in(window) if x not in but):
            for place in self._form.places(self._memo.whole(path, bytes, self._warnings) or b""):
                if place is None:
                    self._warn_of_damage(path)
                    continue
                duration, start, failure, offset, name, given, rank_ns, is_joined = place
                if duration in unlogged and abs(unlogged[duration] - start) < 10**9:
                    del unlogged[duration]
                if since <= start < until:
                    yield Kept(
                        duration, start, failure, path, offset, name, given, rank_ns, is_joined
                    )
        for entry in latest:
            if entry["duration_ns"] in unlogged and since <= entry["start_ns"] < until:
                kind = f"{entry.get('error') or ''}{entry.get('name', '')}".encode(
                    "utf-8", "replace"
                )
                failure = kind if entry["result"] == "failed" else None
                failure = kind + b" in ACL" if entry.get("acl_errors") else failure
                times = entry["duration_ns"], entry["start_ns"]
                yield Kept(
                    *times,
                    failure,
                    None,
                    0,
                    None,
                    None,
                    rank_of(entry),
                    "is_joined" in entry,
                    entry,
                )

    def parse(self, kept: Kept) -> Entry | None:
        if kept.path is None:
            return kept.entry
        try:
            with kept.path.open("rb") as file:
                work: Entry | None = self._form.work_at(file, kept.offset)
        except OSError:  # it has just been pruned
            return None
        if work is None:
            self._warn_of_damage(kept.path)
        return work


def _is_deleted(monitor: MonitorFiles, files: FileSet) -> bool:
    """Whether it is a dead process's live state, whose files have been pruned or removed."""
    if files.totals or files.logs or monitor.is_alive:
        return False
    if (monitor.folder / monitor.name).exists():  # it has just been rescued
        return False
    has_written = monitor.totals.get("written_ns", True)
    return bool(has_written) or not (monitor.folder / monitor.journal_name).exists()


def read_monitors(
    names: Iterable[tuple[Path, str]],
    states: Iterable[tuple[Path, Live]],
    memo: Memo,
    warnings: list[str],
) -> list[MonitorFiles]:
    """A set that is in two folders is read from the first."""
    sets: dict[str, FileSet] = defaultdict(FileSet)
    folders: dict[str, Path] = {}
    for folder, name in names:
        match = FILE_NAME.fullmatch(name)
        if match and folders.setdefault(match[1], folder) is folder:
            files = sets[match[1]]
            files.form = lines if match[5] or match[7] else records
            if match[6]:
                files.logs[int(match[6])] = folder / name
            else:
                files.totals = folder / name
    for folder, live in states:
        if STEM.fullmatch(live.stem) and folders.setdefault(live.stem, folder) == folder:
            sets[live.stem].live = live
    found = (
        (MonitorFiles(folders[stem], stem, sets[stem], memo, warnings), sets[stem])
        for stem in sorted(sets)
    )
    return [monitor for monitor, files in found if not _is_deleted(monitor, files)]
