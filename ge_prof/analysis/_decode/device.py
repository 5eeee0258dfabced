"""One device's folder: its chip, its clock, and the interface that task decoders meet."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ge_prof.analysis._columns.table import Array, Table, is_constant
from ge_prof.analysis._decode.host import Host
from ge_prof.analysis._decode.ts_track import read_ts_track
from ge_prof.analysis._store.clock import NS_PER_US, Clock
from ge_prof.analysis._store.folder import Folder, first_of, frequency, number
from ge_prof.analysis._store.index import Index, field
from ge_prof.analysis._store.pieces import Piece
from ge_prof.analysis._store.records import Layout
from ge_prof.analysis._store.streams import Streams

MAGIC, MAGIC_AT = 0x6BD3, 2
MINI, NANO = 0, 9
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
    def __init__(self, folder: Folder, host: Host) -> None:
        self.folder, self.streams, self.host = folder, Streams(folder), host
        self.number = folder.device or 0
        self.chip = number(folder.info.get("platform_version"))

    @property
    def chip_name(self) -> str | None:
        return None if self.chip is None else CHIP_NAMES.get(self.chip, f"chip {self.chip}")

    def pattern(self, name: str) -> str:
        return rf"{name}\.data\.\d+"

    @cached_property
    def clock(self) -> Clock:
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

    def pieces(self, name: str, layout: Layout) -> list[Piece]:
        """Those for the window."""
        clock = self.clock if layout.stamp and self.streams.names(self.pattern(name)) else None
        return self.streams.pieces(self.pattern(name), layout, clock, MARGIN)

    def index(self, name: str, layout: Layout) -> Index:
        return Index(layout.dtype, field(layout.stamp)).of(self.pieces(name, layout))

    @cached_property
    def ts_track(self) -> dict[int, Index]:
        return read_ts_track(self.streams, self.chip in DAVID)

    def rest(self) -> None:
        vars(self).pop("ts_track", None)
