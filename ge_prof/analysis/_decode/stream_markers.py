"""The device's half of markers that were given a stream: keypoints that carry the mark's id."""

from __future__ import annotations

import numpy as np

from ge_prof.analysis._columns.table import Array, Column, repeat
from ge_prof.analysis._decode.device import UNKNOWN, Device
from ge_prof.analysis._decode.ts_track import MARKER_POINT
from ge_prof.analysis._store.clock import LAST_TICK
from ge_prof.analysis._store.records import select

COLUMNS = ("device", "stream", "device_start_ns", "device_duration_ns")


def device_halves(devices: list[Device], ids: Array, is_range: Array) -> dict[str, Column]:
    """A mark needs one keypoint, and a range both of its own."""
    columns = dict.fromkeys(COLUMNS, repeat(UNKNOWN, len(ids)))
    for device in devices:
        index = device.ts_track[MARKER_POINT]
        if not index.blocks or not len(ids):
            continue
        low, high = int(ids.min()), min(int(ids.max()) + 1, LAST_TICK)
        points = index.between(low, high, lambda points: np.isin(points["iteration"], ids))
        points = select(points, np.lexsort([points["counter"], points["iteration"]]))
        first, after = (
            np.searchsorted(points["iteration"], ids, side) for side in ("left", "right")
        )
        whole = after - first == 1 + is_range
        begin, end = select(points, first[whole]), select(points, after[whole] - 1)
        start = device.clock.time(begin["counter"])
        found = (
            device.number,
            begin["stream"],
            start,
            device.clock.between(begin["counter"], end["counter"]),
        )
        for name, values in zip(COLUMNS, found):
            columns[name] = columns[name].copy()
            columns[name][whole] = values
    return dict(columns)
