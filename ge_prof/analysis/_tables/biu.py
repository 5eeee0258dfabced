"""The bus interface unit's trace on David chips: which of a core's units are busy, and when."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from ge_prof.analysis._columns.joins import take
from ge_prof.analysis._columns.table import ROWS_PER_CHUNK, Array, Table, Text, repeat
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.device import UNKNOWN, Device
from ge_prof.analysis._store.records import Layout, dtype_of
from ge_prof.analysis._tables.definition import Definition

STREAM = r"instr\.biu_perf_group(\d{1,9})_(aic|aiv0|aiv1)\.\d+"
WORD = Layout(dtype_of(4, {"word": ("<u4", 0)}))
PADDING = 0xDDDDDDDD
BASE, BUSY, BASE_WORDS = 14, 15, 4
UNITS = ("scalar", "vector", "cube", "mte1", "mte2", "mte3", "fixp")


def _busy_units(events: int) -> str:
    return ",".join(unit for bit, unit in enumerate(UNITS) if events >> bit & 1)


def _table(
    capture: Capture, device: Device, stream: str, words: Array, cycles: int
) -> tuple[Table, Array, int]:
    """A base counter comes as four words. Each word after it is a step in core cycles.

    It also returns what the next words need before them: the last base's words and those of one
    that is under way; and the cycles since that base, which it takes as `cycles`.
    """
    group, core = re.findall(STREAM, stream)[0]
    time, events, control = words & 0xFFFF, words >> 16 & 0xFFF, words >> 28
    places = np.flatnonzero(control == BASE)
    quads = places[: len(places) // BASE_WORDS * BASE_WORDS].reshape(-1, BASE_WORDS)
    bases = (time[quads] << 16 * np.arange(BASE_WORDS)).sum(axis=1).astype(np.uint64)
    blocks = events[quads[:, 0]] & 0xFF | (events[quads[:, 1]] & 0xFF) << 8
    elapsed = np.cumsum(np.where(control == BASE, 0, time))
    at_bases = elapsed[quads[:, -1]]
    at_bases[:1] -= cycles

    rows = np.flatnonzero((control == BUSY) | (control < len(UNITS)))
    base, is_busy = np.searchsorted(quads[:, -1], rows) - 1, control[rows] == BUSY
    checkpoints = Text.named(control[rows] % len(UNITS), UNITS.__getitem__)
    table = capture.table(
        {
            "device": repeat(device.number, len(rows)),
            "group": repeat(int(group), len(rows)),
            "core": Text.constant(core, len(rows)),
            "block": take(blocks, base),
            "base_ns": take(device.clock.time(bases), base),
            "cycles": np.where(base < 0, UNKNOWN, elapsed[rows] - take(at_bases, base)),
            "kind": Text(is_busy.astype(np.int32), ["checkpoint", "busy"]),
            "units": checkpoints.replace(is_busy, Text.named(events[rows], _busy_units)),
            "events": events[rows],
        },
        ("block", "base_ns", "cycles"),
    )
    kept = words[places[max(quads.size - BASE_WORDS, 0) :]]
    return table, kept, int(elapsed[-1] - at_bases[-1]) if len(quads) else 0


def _batches(capture: Capture) -> Iterator[Table]:
    for device in capture.devices:
        for stream in device.streams.names(STREAM):
            kept, cycles = np.empty(0, np.int64), 0
            for piece in device.streams.pieces(re.escape(stream), WORD):
                stored = piece.records()["word"]
                for words in np.array_split(stored, len(stored) // ROWS_PER_CHUNK + 1):
                    words = np.concatenate([kept, words[words != PADDING]])
                    table, kept, cycles = _table(capture, device, stream, words, cycles)
                    yield table


TABLE = Definition(
    _batches, "device group core:str block base_ns cycles kind:str units:str events", time="base_ns"
)
