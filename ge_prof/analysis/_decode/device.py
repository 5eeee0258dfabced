"""One device's folder: its chip, its clock, and the interface that task decoders meet."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ge_prof.analysis._columns.joins import pair
from ge_prof.analysis._columns.table import Array, distinct
from ge_prof.analysis._decode.launches import Launches
from ge_prof.analysis._decode.ts_track import read_ts_track
from ge_prof.analysis._store.clock import NS_PER_US, Clock
from ge_prof.analysis._store.folder import Folder, first_of, frequency, number

MAGIC, MAGIC_AT = 0x6BD3, 2
MINI, NANO = 0, 9
DAVID = (15, 16)
COUNTER_MHZ = {0: 19.2, 1: 100, 4: 38.4, 5: 50, 7: 48, 8: 48, 11: 48, 15: 1000, 16: 1000}
UNKNOWN = -1


@dataclass(frozen=True)
class Tasks:
    """Whole tasks and sub-tasks as a device logged them, in ticks of its counter."""

    stream: Array  # UNKNOWN where only the host knows it
    task: Array
    context: Array  # UNKNOWN for a whole task
    begin: Array
    end: Array
    queue_type: Array  # UNKNOWN where the family has none
    model_id: Array | None = None  # where the device itself says


class Device:
    def __init__(self, folder: Folder, launches: Launches) -> None:
        self.folder = folder
        self.launches = launches
        self.number = folder.device or 0
        self.chip = number(folder.info.get("platform_version"))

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

    @cached_property
    def ts_track(self) -> dict[int, Array]:
        return read_ts_track(self.folder, self.chip in DAVID)

    def paired(
        self,
        stream: Array,
        task: Array,
        context: Array,
        counter: Array,
        is_start: Array,
        queue_type: Array,
    ) -> Tasks:
        """From logs of starts and ends."""
        stream, task, context = (column.astype(np.int64) for column in (stream, task, context))
        counter = np.ascontiguousarray(counter)
        starts, ends = pair([stream + 1, task, context + 1], counter, is_start)
        # The capture's own start and end may cut one task of each stream.
        if (unpaired := len(counter) - 2 * len(starts)) and unpaired > 2 * len(distinct(stream)):
            self.folder.warn(f"{unpaired} task starts or ends with no other half were left out")
        return Tasks(
            stream[starts],
            task[starts],
            context[starts],
            counter[starts],
            counter[ends],
            queue_type[starts].astype(np.int64),
        )
