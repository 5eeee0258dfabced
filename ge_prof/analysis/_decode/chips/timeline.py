"""The 310's task log, which is among the task scheduler's records."""

from __future__ import annotations

from ge_prof.analysis._columns.table import repeat
from ge_prof.analysis._decode.device import UNKNOWN, Device, Tasks
from ge_prof.analysis._decode.ts_track import TIMELINE
from ge_prof.analysis._store.records import select

START, END = 2, 3


def decode(device: Device) -> Tasks:
    records = device.ts_track[TIMELINE]
    records = select(records, (records["state"] == START) | (records["state"] == END))
    unknown, is_start = repeat(UNKNOWN, len(records)), records["state"] == START
    return device.paired(
        records["stream"], records["task"], unknown, records["counter"], is_start, unknown
    )
