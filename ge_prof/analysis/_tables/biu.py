"""The bus interface unit's trace on David chips: which of a core's units are busy, and when."""

from __future__ import annotations

import re

import numpy as np

from ge_prof.analysis._columns.joins import take
from ge_prof.analysis._columns.table import Array, Table, Text, concat, repeat
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.device import UNKNOWN, Device
from ge_prof.analysis._store.records import Layout, dtype_of

STREAM = r"instr\.biu_perf_group(\d{1,9})_(aic|aiv0|aiv1)\.\d+"
WORD = Layout(dtype_of(4, {"word": ("<u4", 0)}))
PADDING = 0xDDDDDDDD
BASE, BUSY, BASE_WORDS = 14, 15, 4
UNITS = ("scalar", "vector", "cube", "mte1", "mte2", "mte3", "fixp")


def _busy_units(events: int) -> str:
    return ",".join(unit for bit, unit in enumerate(UNITS) if events >> bit & 1)


def _stream_table(capture: Capture, device: Device, group: int, core: str, words: Array) -> Table:
    """A base counter comes as four words. Each word after it is a step in core cycles."""
    words = words[words != PADDING].astype(np.int64)
    time, events, control = words & 0xFFFF, words >> 16 & 0xFFF, words >> 28
    places = np.flatnonzero(control == BASE)
    quads = places[: len(places) // BASE_WORDS * BASE_WORDS].reshape(-1, BASE_WORDS)
    bases = (time[quads] << 16 * np.arange(BASE_WORDS)).sum(axis=1).astype(np.uint64)
    blocks = events[quads[:, 0]] & 0xFF | (events[quads[:, 1]] & 0xFF) << 8
    elapsed = np.cumsum(np.where(control == BASE, 0, time))

    rows = np.flatnonzero((control == BUSY) | (control < len(UNITS)))
    base, is_busy = np.searchsorted(quads[:, -1], rows) - 1, control[rows] == BUSY
    checkpoints = Text.named(control[rows] % len(UNITS), UNITS.__getitem__)
    return capture.table(
        {
            "device": repeat(device.number, len(rows)),
            "group": repeat(group, len(rows)),
            "core": Text.constant(core, len(rows)),
            "block": take(blocks, base),
            "base_ns": take(device.clock.time(bases), base),
            "cycles": np.where(
                base < 0, UNKNOWN, elapsed[rows] - take(elapsed[quads[:, -1]], base)
            ),
            "kind": Text(is_busy.astype(np.int32), ["checkpoint", "busy"]),
            "units": checkpoints.replace(is_busy, Text.named(events[rows], _busy_units)),
            "events": events[rows],
        },
        ("block", "base_ns", "cycles"),
    )


def biu_table(capture: Capture, device: Device) -> Table:
    tables = [_stream_table(capture, device, 0, "", np.empty(0, np.uint32))]
    for stream in device.folder.streams(STREAM):
        group, core = re.findall(STREAM, stream)[0]
        words = device.folder.records(re.escape(stream), WORD)["word"]
        tables.append(_stream_table(capture, device, int(group), core, words))
    return concat(tables)
