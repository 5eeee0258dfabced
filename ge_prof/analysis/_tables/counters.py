"""Each task's cycle count and raw hardware counters. sample.json says which events they count."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from ge_prof.analysis._columns.parallel import ahead
from ge_prof.analysis._columns.table import Array, Column, Table, Text, repeat
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.chips import nano, stars
from ge_prof.analysis._decode.cores import layout_of
from ge_prof.analysis._decode.device import DAVID, UNKNOWN, Device
from ge_prof.analysis._store.pieces import Piece
from ge_prof.analysis._store.records import select
from ge_prof.analysis._tables.definition import Definition

MAX_COUNTERS = 10
FFTS_KINDS, DAVID_KINDS = {40: "task", 41: "block"}, {41: "block", 42: "task"}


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


def _of_stars(capture: Capture, device: Device, piece: Piece) -> Table:
    is_david = device.chip in DAVID
    kinds = DAVID_KINDS if is_david else FFTS_KINDS
    records = piece.records()
    records = select(records, np.isin(records["head"] & stars.KIND_MASK, list(kinds)))
    if is_david:
        stream, task = repeat(UNKNOWN, len(records)), records["task"]
    else:
        stream, task = stars.unscramble(records, device.host.has_wide_streams)
    numbers = {
        "stream": stream,
        "task": task,
        "context": records["context"],
        "cycles": records["cycles"],
    }
    ids: dict[str, Column] = {"scope": Text.named(records["head"] & stars.KIND_MASK, kinds.get)}
    ids |= {name: column.astype(np.int64) for name, column in numbers.items()}
    return _table(capture, device, ids, records["begin"], records["end"], records["counters"])


def _of_nano(capture: Capture, device: Device, piece: Piece) -> Table:
    records = piece.records()
    unknown, begin = repeat(UNKNOWN, len(records)), nano.begins(records)
    ids: dict[str, Column] = {
        "scope": Text.constant("task", len(records)),
        "stream": unknown,
        "task": records["task"].astype(np.int64),
        "context": unknown,
        "cycles": records["cycles_high"].astype(np.int64) << 32 | records["cycles_low"],
    }
    return _table(capture, device, ids, begin, begin + records["ticks"], records["counters"])


def _batches(capture: Capture) -> Iterator[Table]:
    for device in capture.devices:
        pieces = device.pieces("ffts_profile", layout_of(device))
        yield from ahead(partial(_of_stars, capture, device), pieces)
        yield from ahead(
            partial(_of_nano, capture, device), device.pieces(nano.STREAM, nano.RECORD)
        )


TABLE = Definition(
    _batches,
    "device scope:str stream task context cycles start_ns duration_ns "
    + " ".join(f"counter_{place}" for place in range(MAX_COUNTERS)),
)
