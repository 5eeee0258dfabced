"""The HWTS scheduler's task log, on the 910 and the 310P."""

from __future__ import annotations

from ge_prof.analysis._columns.table import repeat
from ge_prof.analysis._decode.device import MAGIC, MAGIC_AT, UNKNOWN, Device, Tasks
from ge_prof.analysis._store.records import Layout, dtype_of, select

KIND_MASK, STREAM_MASK = 0x7, 0x7FF
START, END = 0, 1
FIELDS = {"head": ("u1", 0), "task": ("<u2", 6), "counter": ("<u8", 8), "stream": ("<u4", 16)}
LOG = Layout(dtype_of(64, FIELDS), MAGIC, MAGIC_AT)


def decode(device: Device) -> Tasks:
    records = device.folder.records(device.pattern("hwts"), LOG)
    records = select(records, records["head"] & KIND_MASK <= END)
    unknown, is_start = repeat(UNKNOWN, len(records)), records["head"] & KIND_MASK == START
    stream = records["stream"] & STREAM_MASK
    return device.paired(stream, records["task"], unknown, records["counter"], is_start, unknown)
