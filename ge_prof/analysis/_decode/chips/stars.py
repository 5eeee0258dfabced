"""The STARS scheduler's task and sub-task logs: 64 bytes each, or 32 on David chips."""

from __future__ import annotations

import numpy as np

from ge_prof.analysis._columns.table import Array, Table, repeat
from ge_prof.analysis._decode.device import (
    COUNTER_MHZ,
    DAVID,
    MAGIC,
    MAGIC_AT,
    UNKNOWN,
    Device,
    Log,
    starts_and_ends,
)
from ge_prof.analysis._store.records import Layout, dtype_of, select

KIND_MASK, QUEUE_TYPE_SHIFT = 0x3F, 10
TASK_START, TASK_END, CONTEXT_START, CONTEXT_END = 0, 1, 34, 35
PLACEHOLDER, EVENT_RECORD = 3, 4

_SHARED = {"head": ("<u2", 0), "counter": ("<u8", 8), "context": ("<u2", 18)}
LONG = Layout(
    dtype_of(64, _SHARED | {"stream": ("<u2", 4), "task": ("<u2", 6)}), MAGIC, MAGIC_AT, "counter"
)
SHORT = Layout(dtype_of(32, _SHARED | {"task": ("<u4", 4)}), MAGIC, MAGIC_AT, "counter")


def unscramble(records: Array, wide: bool) -> tuple[Array, Array]:
    """The true stream and task ids. The hardware's fields lend each other bits."""
    stream, task = records["stream"].copy(), records["task"].copy()
    if wide:
        queue_type = (
            records["head"] >> QUEUE_TYPE_SHIFT if "head" in (records.dtype.names or ()) else 0
        )
        swap = (stream & 0x8000 != 0) & (queue_type != PLACEHOLDER) & (queue_type != EVENT_RECORD)
        differing = (stream ^ task) & 0x7FFF * swap.astype(np.uint16)
        return (stream ^ differing) & 0x7FFF, task ^ differing
    lends_top = stream & 0x1000 != 0
    swap = ~lends_top & (stream & 0x2000 != 0)
    differing = (stream ^ task) & 0x0FFF * swap.astype(np.uint16)
    task = np.where(lends_top, task & 0x1FFF | stream & 0xE000, task ^ differing)
    return (stream ^ differing) & 0x7FF, task


def _is_short(device: Device) -> bool:
    if device.chip in COUNTER_MHZ:
        return device.chip in DAVID
    names = device.streams.names(device.pattern("stars_soc"))
    heads = (d for name in names for run in device.streams.runs(name) for _, d in run.read(0, 256))
    return any(len(head) >= 64 and SHORT.starts_at(head, 0) for head in heads)


def log(device: Device) -> Log:
    short = _is_short(device)

    def decode(records: Array) -> Table:
        kind = records["head"] & KIND_MASK
        records = select(records, (kind <= TASK_END) | (kind | 1 == CONTEXT_END))
        head = records["head"].copy()
        kind, context = head & KIND_MASK, repeat(UNKNOWN, len(records))
        if short:
            stream, task = repeat(UNKNOWN, len(records)), records["task"]
        else:
            stream, task = unscramble(records, device.host.has_wide_streams)
        if (kind >= CONTEXT_START).any():
            context = np.where(kind >= CONTEXT_START, records["context"].astype(np.int32), UNKNOWN)
        is_start = (kind == TASK_START) | (kind == CONTEXT_START)
        queue_type = head >> QUEUE_TYPE_SHIFT
        return starts_and_ends(stream, task, context, records["counter"], is_start, queue_type)

    return Log(device.index("stars_soc", SHORT if short else LONG), decode, not short)
