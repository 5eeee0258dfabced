"""One sub-folder of a capture, `host` or `device_<n>`: its text files, clock and warnings."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Hashable
from functools import cached_property
from pathlib import Path
from typing import Any

from ge_prof.analysis._store.clock import NS_PER_US, Anchor, Clock
from ge_prof.analysis._store.window import ALWAYS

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


class _Count:
    """A warning whose number grows as the parts of a capture are read, each perhaps twice."""

    def __init__(self, place: Path, message: str) -> None:
        self.place, self.message = place, message
        self.parts: dict[Hashable, int] = {}

    def __str__(self) -> str:
        return f"{self.place}: {sum(self.parts.values())} {self.message}"


class Folder:
    def __init__(self, path: Path, device: int | None, warnings: list[Any]) -> None:
        self.path = path
        self.device = device
        self.chosen = ALWAYS  # the window that was asked for
        self.window = ALWAYS  # records outside it need not be read
        self.step_ns = 0  # how far the wall clock has stepped since the capture began
        self._warnings = warnings
        self._given: dict[tuple[str, str], object] = {}

    def _give(self, warning: object, key: tuple[str, str]) -> Any:
        given = self._given.setdefault(key, warning)
        if given is warning:
            self._warnings.append(warning)
        return given

    def warn(self, message: str, name: str = "") -> None:
        self._give(f"{self.path / name}: {message}", (message, name))

    def count(self, part: Hashable, amount: int, message: str, name: str = "") -> None:
        """One warning, which begins with the sum of its parts' amounts."""
        if amount:
            parts = self._give(_Count(self.path / name, message), (message, name)).parts
            parts[part] = max(amount, parts.get(part, 0))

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

    @cached_property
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
