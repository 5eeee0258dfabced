"""The 310's task log, which is among the task scheduler's records."""

from __future__ import annotations

from ge_prof.analysis._columns.table import Array, Table, repeat
from ge_prof.analysis._decode.device import UNKNOWN, Device, Log, starts_and_ends
from ge_prof.analysis._decode.ts_track import TIMELINE
from ge_prof.analysis._store.records import select

START, END = 2, 3


def _decode(records: Array) -> Table:
    records = select(records, (records["state"] == START) | (records["state"] == END))
    unknown, is_start = repeat(UNKNOWN, len(records)), records["state"] == START
    return starts_and_ends(
        records["stream"], records["task"], unknown, records["counter"], is_start, unknown
    )


def log(device: Device) -> Log:
    return Log(device.ts_track[TIMELINE], _decode)
