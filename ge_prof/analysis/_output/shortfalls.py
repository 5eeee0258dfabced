"""How much longer tasks take than they need: for cores that they leave idle, or a slow clock."""

from __future__ import annotations

import numpy as np

from ge_prof.analysis._columns.joins import take
from ge_prof.analysis._columns.table import Array, Table, repeat, text
from ge_prof.analysis._decode.cores import APART
from ge_prof.analysis._decode.device import Device
from ge_prof.analysis._decode.operators import OPERATOR

LEAST_TASK_NS = 20_000  # a shorter task is mostly the cost of starting it
MOST_OF_NOMINAL = 0.95
ON_CUBE, ON_VECTOR = ("AI_CORE", "MIX_AIC"), ("AI_VECTOR_CORE", "MIX_AIV")


def idle_cores_ns(device: Device, work: Table) -> Array:
    """For each task. Its blocks run in rounds, and the last round may not fill the cores."""
    cube, vector = device.core_counts
    if not cube or not (blocks := work["blocks"]).any():
        return repeat(0, len(work))
    engines, durations = text(work, "task_type"), work["duration_ns"]
    cores = engines.where(ON_CUBE.__contains__) * cube
    cores += engines.where(ON_VECTOR.__contains__) * (vector if device.chip in APART else cube)
    is_known = (blocks > 0) & (cores > 0) & (durations > LEAST_TASK_NS)
    places = np.maximum(blocks + -blocks % np.maximum(cores, 1), 1)
    return np.where(is_known, durations * (1 - blocks / places), 0).astype(np.int64)


class SlowClock:
    """Of one device. Its frequency also falls while it is idle, which costs nothing."""

    def __init__(self, device: Device) -> None:
        changes, self._nominal = device.frequency_changes, device.nominal_mhz
        self._times = device.clock.time(changes["counter"]) if len(changes) else np.empty(0)
        self._mhz = changes["value"].astype(np.int64)
        self.lost_ns = 0
        self.lowest_mhz: int | None = None

    def add(self, work: Table) -> None:
        if not (self._mhz < MOST_OF_NOMINAL * self._nominal).any():
            return
        on_core = text(work, "task_type").where((ON_CUBE + ON_VECTOR).__contains__)
        durations = work["duration_ns"] * (on_core & (work["role"] == OPERATOR))
        middles = work["start_ns"] + durations // 2
        mhz = take(self._mhz, np.searchsorted(self._times, middles) - 1, round(self._nominal))
        if (slow := (mhz < MOST_OF_NOMINAL * self._nominal) & (durations > 0)).any():
            self.lost_ns += int((durations[slow] * (1 - mhz[slow] / self._nominal)).sum())
            self.lowest_mhz = int(mhz[slow].min(initial=self.lowest_mhz or 2**32))
