"""One sub-folder of a capture, `host` or `device_<n>`: its text files and its streams."""

from __future__ import annotations

import contextlib
import json
import math
import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from ge_prof.analysis._columns.table import Array
from ge_prof.analysis._store.clock import NS_PER_US, Anchor, Clock
from ge_prof.analysis._store.records import Bytes, Layout, allocate, cut, join
from ge_prof.analysis._store.ring import Ring, Tail

SLICE_NAME = re.compile(r"(.+)\.slice_(\d{1,10})(\.done)?")
MAX_TEXT_FILE = 1 << 20


def number(value: object) -> int | None:
    """The vendor writes most numbers as text."""
    text = str(value).strip()
    return int(text) if text.isdecimal() and len(text) < 20 and int(text) < 2**63 else None


def frequency(value: object) -> float | None:
    try:
        mhz = float(str(value))
    except ValueError:
        return None
    return mhz if math.isfinite(mhz) and mhz >= 0.001 else None


def first_of(value: object) -> dict[str, Any]:
    """The first object of a list in info.json."""
    return value[0] if isinstance(value, list) and value and isinstance(value[0], dict) else {}


class Folder:
    def __init__(self, path: Path, device: int | None, warnings: list[str]) -> None:
        self.path = path
        self.device = device
        self.ring: Ring | None = None
        self.step_ns = 0  # how far the wall clock has stepped since the capture began
        self._warnings = warnings
        self.has_gaps = False  # some slices of the streams read so far are missing

    def warn(self, message: str, name: str = "") -> None:
        self._warnings.append(f"{self.path / name}: {message}")

    def text(self, name: str) -> str:
        """A small file, which in a device's folder may carry the device's number; or ""."""
        for path in (self.path / f"{name}.{self.device}", self.path / name):
            try:
                if os.path.isfile(path):
                    with path.open(encoding="utf-8-sig", errors="replace") as file:
                        return file.read(MAX_TEXT_FILE)
            except OSError as error:
                self.warn(str(error.strerror), path.name)
        return ""

    def json(self, name: str) -> dict[str, Any]:
        text = self.text(name)
        try:
            value = json.loads(text or "{}")
        except (ValueError, RecursionError):
            value = None
        if isinstance(value, dict):
            return value
        self.warn("not a JSON object, so it was ignored", name)
        return {}

    def log(self, name: str) -> dict[str, int]:
        """The `key: number` lines of a start log."""
        return {k: int(v) for k, v in re.findall(r"(\w+): *(\d{1,19})\b", self.text(name))}

    @cached_property
    def info(self) -> dict[str, Any]:
        return self.json("info.json")

    @cached_property
    def _start(self) -> tuple[int, int]:
        """One instant, in ns since the epoch and on CLOCK_MONOTONIC_RAW."""
        start = self.json("start_info")
        wall, raw = number(start.get("collectionTimeBegin")), number(start.get("clockMonotonicRaw"))
        if wall is None or raw is None or wall * NS_PER_US >= 2**62 or raw >= 2**62:
            self.warn("missing or damaged, so start times count from boot", "start_info")
            return 0, 0
        return wall * NS_PER_US + self.step_ns, raw

    def anchors(self) -> list[Anchor]:
        """When the capture began and ended, on both clocks, as they were then."""
        found = []
        for name, key in (("start_info", "collectionTimeBegin"), ("end_info", "collectionTimeEnd")):
            info = self.json(name)
            wall, raw = number(info.get(key)), number(info.get("clockMonotonicRaw"))
            if wall and raw and wall * NS_PER_US < 2**62 and raw < 2**62:
                found.append(Anchor(raw, wall * NS_PER_US))
        return found

    @property
    def start_ns(self) -> int:
        return self._start[0]

    def to_wall(self, raw_ns: int) -> int:
        return (raw_ns + self._start[0] - self._start[1]) % 2**63

    @cached_property
    def host_mhz(self) -> float | None:
        """None where host stamps are nanoseconds."""
        return frequency(first_of(self.info.get("CPU")).get("Frequency"))

    @cached_property
    def host_clock(self) -> Clock:
        if self.host_mhz is None:
            return Clock(0, self.to_wall(0))
        log = self.log("host_start.log")
        if "cntvct" not in log:
            self.warn("missing or damaged, so start times may be off", "host_start.log")
        ticks = log.get("cntvct", 0) - log.get("cntvct_diff", 0)
        return Clock(ticks, self.to_wall(log.get("clock_monotonic_raw", 0)), self.host_mhz)

    @cached_property
    def _listing(self) -> dict[str, int]:
        """The size of each file in `data`."""
        sizes = {}
        try:
            for entry in os.scandir(self.path / "data"):
                with contextlib.suppress(FileNotFoundError):  # a live capture has just deleted it
                    if entry.is_file():
                        sizes[entry.name] = entry.stat().st_size
        except FileNotFoundError:
            self.warn("missing, so none of its records can be read", "data")
        except OSError as error:
            self.warn(str(error.strerror), "data")
        return sizes

    def _tail(self, stream: str) -> Tail | None:
        return self.ring.tails.get(f"{self.path.name}/data/{stream}") if self.ring else None

    def check(self) -> None:
        """Names each slice that is not as long as its .done file says, or is not there."""
        sizes = self._listing
        is_closed = any(name.endswith(".done") for name in sizes) and self.text("end_info")
        for match in filter(None, map(SLICE_NAME.fullmatch, sorted(sizes))):
            name, tail = f"{match[1]}.slice_{match[2]}", self._tail(match[1])
            if tail and (int(match[2]) >= tail.last_slice or int(match[2]) == tail.deleted):
                continue
            if not match[3]:
                if is_closed and f"{name}.done" not in sizes and not self.ring:
                    self.warn("it has no .done file, so it may be cut", f"data/{name}")
            elif stated := self.log(f"data/{match[0]}").get("filesize"):
                if name not in sizes:
                    self.warn(f"missing; it had {stated} bytes", f"data/{name}")
                elif sizes[name] < stated:
                    self.warn(f"cut short: it has {sizes[name]} of {stated} bytes", f"data/{name}")
                self.has_gaps |= sizes.get(name, 0) < stated

    @cached_property
    def _slices(self) -> dict[str, list[int]]:
        streams: dict[str, list[int]] = {}
        for match in map(SLICE_NAME.fullmatch, self._listing):
            if match and not match[3]:
                streams.setdefault(match[1], []).append(int(match[2]))
        for path in self.ring.tails if self.ring else ():
            if path.startswith(f"{self.path.name}/data/"):
                streams.setdefault(path.rpartition("/")[2], [])
        return {name: sorted(numbers) for name, numbers in sorted(streams.items())}

    def streams(self, pattern: str) -> list[str]:
        return [name for name in self._slices if re.fullmatch(pattern, name)]

    def _load(self, stream: str, numbers: list[int], tail: Tail | None, last: bool) -> Bytes:
        """Consecutive slices, read into one buffer."""
        paths = [self.path / "data" / f"{stream}.slice_{n}" for n in numbers]
        sizes = [self._listing[path.name] for path in paths]
        if tail and numbers and numbers[-1] == tail.last_slice:
            sizes[-1] = min(sizes[-1], tail.size)
        pending = tail.data if tail and last else b""
        data = allocate(sum(sizes) + len(pending))
        filled = 0
        for path, size in zip(paths, sizes):
            try:
                with path.open("rb") as file, memoryview(data) as view:
                    filled += file.readinto(view[filled : filled + size])
            except OSError as error:
                self.warn(str(error.strerror), f"data/{path.name}")
        end = filled + len(pending)
        data[filled:end] = bytes(pending)
        return data if end == len(data) else bytearray(data[:end])

    def runs(self, stream: str) -> Iterator[Bytes]:
        """The stream's bytes, in one piece for each run of consecutive slices."""
        tail = self._tail(stream)
        numbers = [
            n for n in self._slices[stream] if not tail or tail.deleted != n <= tail.last_slice
        ]
        if numbers and (missing := numbers[-1] + 1 - len(numbers)):
            self.has_gaps = True
            cause = "are missing: deleted under a storage limit, or not copied"
            self.warn(f"{missing} slice(s) {cause}", f"data/{stream}")
        starts = [i for i, n in enumerate(numbers) if i == 0 or n != numbers[i - 1] + 1] or [0]
        for start, end in zip(starts, [*starts[1:], len(numbers)]):
            yield self._load(stream, numbers[start:end], tail, last=end == len(numbers))

    def records(self, pattern: str, layout: Layout) -> Array:
        """The whole records of every stream whose name matches."""
        parts: list[Array] = []
        for stream in self.streams(pattern):
            skipped = 0
            for data in self.runs(stream):
                runs, left_over = cut(data, layout)
                parts += runs
                skipped += left_over
            self.warn_of_skipped(stream, skipped)
        return join(parts, layout.dtype)

    def warn_of_skipped(self, stream: str, size: int) -> None:
        if size:
            self.warn(f"{size} bytes of cut or damaged records were skipped", f"data/{stream}")
