"""The HWTS scheduler's task log, on the 910 and the 310P."""

from __future__ import annotations

from ge_prof.analysis._columns.table import Array, Table, repeat
from ge_prof.analysis._decode.chips import timeline
from ge_prof.analysis._decode.device import MAGIC, MAGIC_AT, UNKNOWN, Device, Log, starts_and_ends
from ge_prof.analysis._decode.ts_track import TASK_STATE
from ge_prof.analysis._store.records import Layout, dtype_of, select

KIND_MASK, STREAM_MASK = 0x7, 0x7FF
START, END = 0, 1
ASCEND_910, AI_CPU, RUNNING, ENDED = 1, 1, 1, 2
FIELDS = {"head": ("u1", 0), "task": ("<u2", 6), "counter": ("<u8", 8), "stream": ("<u4", 16)}
LOG = Layout(dtype_of(64, FIELDS), MAGIC, MAGIC_AT, "counter")


def _decode(records: Array) -> Table:
    records = select(records, records["head"] & KIND_MASK <= END)
    unknown, is_start = repeat(UNKNOWN, len(records)), records["head"] & KIND_MASK == START
    stream = records["stream"] & STREAM_MASK
    return starts_and_ends(stream, records["task"], unknown, records["counter"], is_start, unknown)


def _decode_ai_cpu(records: Array) -> Table:
    is_edge = (records["state"] == RUNNING) | (records["state"] == ENDED)
    records = select(records, is_edge & (records["type"] == AI_CPU))
    unknown, kind = repeat(UNKNOWN, len(records)), repeat(AI_CPU, len(records))
    stream, is_start = records["stream"] & STREAM_MASK, records["state"] == RUNNING
    return starts_and_ends(stream, records["task"], unknown, records["counter"], is_start, kind)


def log(device: Device) -> Log:
    """The 910's AI CPU tasks are only among the task scheduler's records."""
    others: tuple[Log, ...] = ()
    if device.chip == ASCEND_910:
        others = Log(device.ts_track[TASK_STATE], _decode_ai_cpu), timeline.log(device)
    return Log(device.index("hwts", LOG), _decode, others=others)
