"""One device's folder: its chip, its clock, and the interface that task decoders meet."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ge_prof.analysis._columns.table import Array, Table, is_constant
from ge_prof.analysis._decode.frequency import read_changes
from ge_prof.analysis._decode.host import Host
from ge_prof.analysis._decode.ts_track import read_ts_track
from ge_prof.analysis._store.clock import NS_PER_US, Clock, Correction
from ge_prof.analysis._store.folder import Folder, first_of, frequency, number
from ge_prof.analysis._store.index import Index, field
from ge_prof.analysis._store.pieces import Piece
from ge_prof.analysis._store.records import Layout, dtype_of, select
from ge_prof.analysis._store.streams import Streams

MAGIC, MAGIC_AT = 0x6BD3, 2
NANO = 9
DAVID = (15, 16)
COUNTER_MHZ = {0: 19.2, 1: 100, 4: 38.4, 5: 50, 7: 48, 8: 48, 11: 48, 15: 1000, 16: 1000}
CHIP_NAMES = {
    0: "Ascend 310",
    1: "Ascend 910",
    4: "Ascend 310P",
    5: "Ascend 910B",
    7: "Ascend 310B",
}
CHIP_NAMES |= {NANO: "Ascend nano", 15: "Ascend David", 16: "Ascend David"}
UNKNOWN = -1
LARGE_SKEW_NS = 10**6
NOISE_NS = 20_000  # of an anchor, which is a round trip to the device
ANCHOR = Layout(dtype_of(16, {"raw_ns": ("<u8", 0), "counter": ("<u8", 8)}))
MARGIN = 4 << 20  # bytes past a window, in which its last tasks' ends are looked for


class Log(NamedTuple):
    """A device's task records. `decode` makes `starts_and_ends` of some; or, where a record is a
    whole task, the same with `begin` and `end` in place of `counter` and `is_start`."""

    records: Index
    decode: Callable[[Array], Table]
    has_streams: bool = True  # else only the host knows them
    others: tuple[Log, ...] = ()  # for the tasks that this one lacks


def starts_and_ends(
    stream: Array, task: Array, context: Array, counter: Array, is_start: Array, queue_type: Array
) -> Table:
    """`context` is UNKNOWN for a whole task, and `queue_type` where the family has none."""
    numbers = {"stream": stream, "task": task, "context": context, "queue_type": queue_type}
    wide = {name: c if is_constant(c) else c.astype(np.int64) for name, c in numbers.items()}
    return Table({**wide, "counter": counter.copy(), "is_start": is_start})


class Device:
    """It has three clocks. `anchored` rests on the collector's readings of both sides' clocks, and
    `aligned` is that, corrected so that no task starts before its launch. The tables use `clock`,
    which is `aligned` only where the two are far apart, so that their times are msprof's."""

    def __init__(self, folder: Folder, host: Host, align: Callable[[Device], Clock]) -> None:
        self.folder, self.streams, self.host = folder, Streams(folder), host
        self.number = folder.device or 0
        self.chip = number(folder.info.get("platform_version"))
        self.log: Log | None = None  # for families.py
        self._align = align

    @property
    def chip_name(self) -> str | None:
        return None if self.chip is None else CHIP_NAMES.get(self.chip, f"chip {self.chip}")

    @cached_property
    def core_counts(self) -> list[int]:
        """Its cube cores and its vector cores; 0 if that is not known."""
        info = first_of(self.folder.info.get("DeviceInfo"))
        return [number(info.get(key)) or 0 for key in ("ai_core_num", "aiv_num")]

    @cached_property
    def nominal_mhz(self) -> float:
        return frequency(first_of(self.folder.info.get("DeviceInfo")).get("aic_frequency")) or 0

    @cached_property
    def frequency_changes(self) -> Array:
        return read_changes(self.streams)

    def pattern(self, name: str) -> str:
        return rf"{name}\.data\.\d+"

    @cached_property
    def _first_anchor(self) -> Clock:
        folder = self.folder
        if self.chip not in COUNTER_MHZ and self.chip != NANO:
            folder.warn(f"chip {self.chip} is unknown; its records are read by their look")
        mhz = frequency(first_of(folder.info.get("DeviceInfo")).get("hwts_frequency"))
        mhz = mhz or COUNTER_MHZ.get(UNKNOWN if self.chip is None else self.chip)
        if mhz is None:
            folder.warn("no counter frequency is given, so ticks are shown as ns", "info.json")
        host, device = folder.log("host_start.log"), folder.log("dev_start.log")
        if "clock_monotonic_raw" not in host or "cntvct" not in device:
            folder.warn("the clock anchors are missing, so device start times are not the host's")
        delay = host.get("cntvct_diff", 0) * NS_PER_US / (folder.host_mhz or NS_PER_US)
        anchor = folder.to_wall(host.get("clock_monotonic_raw", 0) + round(delay))
        return Clock(device.get("cntvct", 0), anchor, mhz or NS_PER_US)

    @cached_property
    def later_anchors(self) -> Array:
        """The direct collector reads both clocks again as it runs."""
        anchors = self.streams.records(self.pattern("ge_prof_anchors"), ANCHOR)
        return select(anchors, np.argsort(anchors["counter"], kind="stable"))

    @cached_property
    def anchored(self) -> Clock:
        clock, anchors = self._first_anchor, self.later_anchors
        times = np.append(clock.anchor_ns, clock.time(anchors["counter"]))
        on_host = Clock(0, self.folder.to_wall(0)).time(anchors["raw_ns"])
        shifts = np.append(clock.anchor_ns, on_host) - times
        if not (np.diff(times) > 0).all() or not (np.diff(times + shifts) > 0).all():
            self.folder.warn("its later clock anchors are out of order, and were ignored")
            return clock
        return clock.corrected(Correction(times, shifts) if abs(shifts).max() > NOISE_NS else None)

    @cached_property
    def aligned(self) -> Clock:
        return self._align(self)

    @cached_property
    def skew_ns(self) -> int:
        """The most by which its counter was behind the host's clock; or if negative, ahead."""
        times = [self._first_anchor.anchor_ns]
        times += [time for one in self.aligned.corrections for time in one.times.tolist()]
        ticks = np.array([self._first_anchor.ticks(time) for time in times], np.uint64)
        shifts = self.aligned.time(ticks) - self._first_anchor.time(ticks)
        return int(shifts[np.abs(shifts).argmax()])

    @cached_property
    def clock(self) -> Clock:
        if abs(self.skew_ns) < LARGE_SKEW_NS:
            return self.anchored
        if self.aligned is not self.anchored:
            how = (
                f"{abs(self.skew_ns) / 1e6:,.1f} ms {'behind' if self.skew_ns > 0 else 'ahead of'}"
            )
            self.folder.warn(f"its clock was up to {how} the host's, which has been corrected")
        return self.aligned

    def align(self, times: Array) -> Array:
        """From `clock` to `aligned`."""
        if self.clock is self.aligned:
            return times
        found: Array = times + self.aligned.corrections[-1].at(times)
        return found

    def pieces(self, name: str, layout: Layout) -> list[Piece]:
        """Those for the window."""
        clock = self.anchored if layout.stamp and self.streams.names(self.pattern(name)) else None
        return self.streams.pieces(self.pattern(name), layout, clock, MARGIN)

    def index(self, name: str, layout: Layout) -> Index:
        return Index(layout.dtype, field(layout.stamp)).of(self.pieces(name, layout))

    @cached_property
    def ts_track(self) -> dict[int, Index]:
        return read_ts_track(self.streams, self.chip in DAVID)

    def rest(self) -> None:
        vars(self).pop("ts_track", None)
        self.log = None
