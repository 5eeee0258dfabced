"""Each task's cycle count and raw hardware counters. sample.json says which events they count."""

from __future__ import annotations

import numpy as np

from ge_prof.analysis._columns.table import Array, Column, Table, Text, concat, repeat
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.chips import nano, stars
from ge_prof.analysis._decode.device import DAVID, MAGIC, MAGIC_AT, UNKNOWN, Device
from ge_prof.analysis._store.records import Layout, dtype_of, select

MAX_COUNTERS = 10
FFTS_KINDS, DAVID_KINDS = {40: "task", 41: "block"}, {41: "block", 42: "task"}
_SHARED = {"head": ("<u2", 0), "context": ("<u2", 18), "begin": ("<u8", 112), "end": ("<u8", 120)}
_FFTS = {
    "stream": ("<u2", 4),
    "task": ("<u2", 6),
    "cycles": ("<u8", 32),
    "counters": ("(8,)<u8", 48),
}
_DAVID = {"task": ("<u4", 4), "cycles": ("<u8", 8), "counters": ("(10,)<u8", 32)}
FFTS = Layout(dtype_of(128, _SHARED | _FFTS), MAGIC, MAGIC_AT)
DAVID_PROFILE = Layout(dtype_of(128, _SHARED | _DAVID), MAGIC, MAGIC_AT)


def _table(
    capture: Capture,
    device: Device,
    ids: dict[str, Column],
    begin: Array,
    end: Array,
    counters: Array,
) -> Table:
    count, stamped = len(begin), begin > 0
    columns: dict[str, Column] = {"device": repeat(device.number, count), **ids}
    columns["start_ns"] = np.where(stamped, device.clock.time(begin), UNKNOWN)
    columns["duration_ns"] = np.where(stamped, device.clock.between(begin, end), UNKNOWN)
    for place in range(MAX_COUNTERS):
        present = place < counters.shape[1]
        columns[f"counter_{place}"] = (
            counters[:, place].astype(np.int64) if present else repeat(UNKNOWN, count)
        )
    return capture.table(columns, tuple(name for name in columns if name != "scope"))


def _of_stars(capture: Capture, device: Device) -> Table:
    is_david = device.chip in DAVID
    kinds = DAVID_KINDS if is_david else FFTS_KINDS
    records = device.folder.records(
        device.pattern("ffts_profile"), DAVID_PROFILE if is_david else FFTS
    )
    records = select(records, np.isin(records["head"] & stars.KIND_MASK, list(kinds)))
    if is_david:
        stream, task = repeat(UNKNOWN, len(records)), records["task"]
    else:
        stream, task = stars.unscramble(records, device.launches.has_wide_streams)
    numbers = {
        "stream": stream,
        "task": task,
        "context": records["context"],
        "cycles": records["cycles"],
    }
    ids: dict[str, Column] = {"scope": Text.named(records["head"] & stars.KIND_MASK, kinds.get)}
    ids |= {name: column.astype(np.int64) for name, column in numbers.items()}
    return _table(capture, device, ids, records["begin"], records["end"], records["counters"])


def _of_nano(capture: Capture, device: Device) -> Table:
    records, begin = nano.read(device)
    unknown = repeat(UNKNOWN, len(records))
    ids: dict[str, Column] = {
        "scope": Text.constant("task", len(records)),
        "stream": unknown,
        "task": records["task"].astype(np.int64),
        "context": unknown,
        "cycles": records["cycles_high"].astype(np.int64) << 32 | records["cycles_low"],
    }
    return _table(capture, device, ids, begin, begin + records["ticks"], records["counters"])


def counters_table(capture: Capture, device: Device) -> Table:
    return concat([_of_stars(capture, device), _of_nano(capture, device)])
