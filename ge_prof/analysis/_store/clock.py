"""Turns a capture's stamps into nanoseconds since the Unix epoch."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ge_prof.analysis._columns.table import Array

NS_PER_US = 1000
LAST_TICK = 2**64 - 1
LONGEST_NS = 2.0**62  # only a damaged stamp comes near it
LEAST_STEP_NS = 10**8
MAX_SLEW = 1e-3  # NTP bends the wall clock by half of that at most


class Correction(NamedTuple):
    """What to add to a clock at some of its times. Between them it is a line, and outside level."""

    times: Array
    shifts: Array

    def at(self, times: Array) -> Array:
        first = self.times[0]
        found: Array = np.rint(np.interp(times - first, self.times - first, self.shifts))
        return found.astype(np.int64)

    def undone(self, time_ns: int) -> int:
        shifted = self.times + self.shifts
        back = np.interp(time_ns - int(shifted[0]), shifted - shifted[0], self.shifts)
        return time_ns - round(float(back))


@dataclass(frozen=True)
class Clock:
    """A counter with one anchor, as the vendor's analyser has it, and then any corrections."""

    anchor_ticks: int
    anchor_ns: int
    mhz: float = NS_PER_US
    corrections: tuple[Correction, ...] = ()

    def corrected(self, correction: Correction | None) -> Clock:
        return replace(self, corrections=(*self.corrections, correction)) if correction else self

    def duration(self, ticks: Array) -> Array:
        """From signed tick counts."""
        if self.mhz == NS_PER_US:
            return ticks
        exact = np.clip(ticks * (NS_PER_US / self.mhz), -LONGEST_NS, LONGEST_NS)
        rounded: Array = np.rint(exact, out=exact).astype(np.int64)
        return rounded

    def time(self, stamps: Array) -> Array:
        since_anchor = (stamps - np.uint64(self.anchor_ticks % 2**64)).view(np.int64)
        times: Array = self.duration(since_anchor) + np.int64(self.anchor_ns)
        for correction in self.corrections:
            times += correction.at(times)
        return times

    def ticks(self, time_ns: int) -> int:
        """The stamp of a time, or the nearest that a stamp can be."""
        for correction in reversed(self.corrections):
            time_ns = correction.undone(time_ns)
        since_anchor = time_ns - self.anchor_ns
        if self.mhz != NS_PER_US:
            since_anchor = round(since_anchor * self.mhz / NS_PER_US)
        return min(max(self.anchor_ticks + since_anchor, 0), LAST_TICK)

    def between(self, begin: Array, end: Array) -> Array:
        """A span that ends before it begins is given no duration."""
        return self.duration(np.maximum((end - begin).view(np.int64), 0))


class Anchor(NamedTuple):
    """One moment on CLOCK_MONOTONIC_RAW, which never steps, and on the wall clock."""

    raw_ns: int
    wall_ns: int


class Steps:
    """The jumps of one process's wall clock, as at a board's first contact with NTP."""

    def __init__(self, anchors: Iterable[Anchor]) -> None:
        ordered = sorted(anchors)
        self._steps = []
        for before, after in zip(ordered, ordered[1:]):
            elapsed = after.raw_ns - before.raw_ns
            jump = after.wall_ns - before.wall_ns - elapsed
            if abs(jump) > LEAST_STEP_NS + elapsed * MAX_SLEW:
                self._steps.append((after.raw_ns, jump))

    def since(self, raw_ns: int) -> int:
        """What to add to a wall time from that moment, to put it on the clock as it last was."""
        return sum(jump for seen_at, jump in self._steps if seen_at > raw_ns)
