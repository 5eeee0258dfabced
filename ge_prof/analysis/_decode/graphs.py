"""aclgraph's records: which graph a stream was captured into, and the operators of its tasks.

A captured task is sent once, with no launch span, and then runs whenever its graph does.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator

import numpy as np

from ge_prof.analysis._columns.joins import Timeline, take
from ge_prof.analysis._columns.table import Array, Table
from ge_prof.analysis._decode import details
from ge_prof.analysis._decode.host import Host, info_layout
from ge_prof.analysis._decode.tensors import WORDS, Signatures
from ge_prof.analysis._store import abi
from ge_prof.analysis._store.records import select

STREAM_INFO = info_layout(
    abi.MsprofCompactInfo,
    {"has_ended": ("<u2", 24), "stream": ("<u2", 26), "model": ("<u2", 30), "device": ("<u2", 32)},
)
# After the magic number: the payload's length, the time, and the fields that FIELDS names.
OPERATOR = struct.Struct("<H10xIQ6I2Q16x2I")
FIELDS = ["time", "model", "device", "stream", "task", "engine", "blocks", "name", "type", "flags"]
HEAD_SIZE, FIXED_SIZE, TENSOR = 24, 256, struct.Struct(f"<{WORDS}i")


def _operators(host: Host, signatures: Signatures) -> Iterator[tuple[int, ...]]:
    """FIELDS, whether it is dynamic, and its tensors' number. A graph has few tasks."""
    for name in host.streams.names(r"(un)?aging\.(additional|variable)\.capture_op_info"):
        for run in host.streams.runs(name):
            for offset, data in run.read(0, run.size):
                at = 0
                while at + OPERATOR.size <= len(data):
                    magic, length, *fields, count = OPERATOR.unpack_from(data, at)
                    end = at + (HEAD_SIZE + length if "variable" in name else FIXED_SIZE)
                    if magic != abi.MSPROF_MAGIC or not at + OPERATOR.size <= end <= len(data):
                        break
                    rest = data[at + OPERATOR.size : end]
                    size = min(count, len(rest) // TENSOR.size) * TENSOR.size
                    tensors = signatures.number(list(TENSOR.iter_unpack(rest[:size])))
                    yield (*fields, name.startswith("aging"), tensors)
                    at = end
                host.streams.note_skipped(run, offset, len(data) - at)


class Graphs:
    def __init__(self, host: Host, signatures: Signatures) -> None:
        self._streams = host.records("compact", "capture_stream_info", STREAM_INFO)
        rows = np.array(list(_operators(host, signatures)), np.uint64).reshape(-1, len(FIELDS) + 2)
        found = dict(zip(FIELDS, rows.T))
        found["details"] = details.pack(
            found["blocks"], found["flags"], rows[:, -2], rows[:, -1].astype(np.int64)
        )
        self.operators = Table({**found})

    def models(self, device: int, tracks: Array) -> Array:
        """The graph that each task was captured into, or -1."""
        records = select(self._streams, self._streams["device"] == device)
        starts, ends = (select(records, (records["has_ended"] != 0) == x) for x in (False, True))
        times = tracks["timeStamp"] + np.uint64(1)
        by_stream = Timeline(starts["stream"].copy(), starts["timeStamp"].copy())
        rows = by_stream.latest(tracks["streamId"].copy(), times)
        models = take(starts["model"].astype(np.int64), rows)
        by_model = Timeline(ends["model"].astype(np.int64), ends["timeStamp"].copy())
        ended = take(ends["timeStamp"], by_model.latest(models, tracks["timeStamp"].copy()), 0)
        return np.where(ended > take(starts["timeStamp"], rows, 0), -1, models)

    def operator_rows(self, device: int, tracks: Array) -> Array:
        """Each task's row in `operators`, or -1. Ids are reused, so it is the nearest in time."""
        own = np.flatnonzero(self.operators["device"] == device)
        known = self.operators[own]
        keys = (known["stream"] << np.uint64(16) | known["task"] & np.uint64(0xFFFF)).astype(
            np.int64
        )
        wanted = tracks["streamId"].astype(np.int64) << 16 | tracks["taskId"] & 0xFFFF
        times, stamps = known["time"].astype(np.int64), tracks["timeStamp"].astype(np.int64)
        before, after = (
            Timeline(keys, way * times).latest(wanted, way * stamps + 1, True) for way in (1, -1)
        )
        distances = [np.abs(take(times, rows) - stamps) for rows in (before, after)]
        return take(own, np.where(distances[0] <= distances[1], before, after))

    def __bool__(self) -> bool:
        return bool(len(self._streams) or len(self.operators))
