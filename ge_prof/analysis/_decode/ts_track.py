"""The task scheduler's stream: records of several kinds and sizes, each with a small header."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from ge_prof.analysis._columns.table import Array
from ge_prof.analysis._store.index import Index, field
from ge_prof.analysis._store.pieces import Run
from ge_prof.analysis._store.records import Bytes, dtype_of, join, select
from ge_prof.analysis._store.streams import Streams

TIMELINE, KEYPOINT, TASK_STATE, FLIP, BLOCKS = 3, 10, 12, 14, 15
MARKER_POINT = -1  # the keypoints of markers, which are found by their id and not by their time
MODEL_START, MODEL_END, MARKER_TAGS = 0, 1, (11, 12)
HEADER = struct.Struct("<BBH")  # origin, kind, size
MAX_SIZE, SHORT_RUN = 1024, 16
KNOWN_HEADER = re.compile(rb"\x01(?:\x03\x20|[\x0a\x0c\x0e\x0f]\x28)\x00")

_KEYPOINT = {"counter": ("<u8", 8), "iteration": ("<u8", 16), "model": ("<u8", 24)}
_TASK = {"counter": ("<u8", 8), "stream": ("<u2", 16), "task": ("<u2", 18)}
FIELDS = {
    TASK_STATE: (40, _TASK | {"type": ("<u2", 20), "state": ("u1", 22)}),
    BLOCKS: (40, _TASK | {"blocks": ("<u4", 20)}),
    TIMELINE: (
        32,
        {"state": ("<u2", 10), "stream": ("<u2", 12), "task": ("<u2", 14), "counter": ("<u8", 16)},
    ),
    KEYPOINT: (40, _KEYPOINT | {"stream": ("<u2", 32), "task": ("<u2", 34), "tag": ("<u2", 36)}),
    FLIP: (
        40,
        {"counter": ("<u8", 8), "stream": ("<u2", 16), "number": ("<u2", 18), "task": ("<u2", 22)},
    ),
}
DAVID_KEYPOINT = (40, _KEYPOINT | {"tag": ("<u2", 32), "stream": ("<u2", 34), "task": ("<u4", 36)})


def _run_length(data: Bytes, start: int, size: int) -> int:
    """How many records of one size follow one another. Short runs are not worth an array."""
    total, expected = (len(data) - start) // size, data[start + 2 : start + 4]
    count = 1
    while count < min(total, SHORT_RUN):
        at = start + count * size
        if data[at + 2 : at + 4] != expected:
            return count
        count += 1
    while count < total:
        sizes: Array = np.ndarray(
            min(count * 4, total - count), "<u2", data, start + count * size + 2, size
        )
        if (sizes != size).any():
            return count + int((sizes != size).argmax())
        count += len(sizes)
    return count


def _runs(data: Bytes) -> Iterator[tuple[int, int, int]]:
    """The start, record size and count of each run."""
    at = 0
    while at + HEADER.size <= len(data):
        origin, _, size = HEADER.unpack_from(data, at)
        if origin <= 1 and 8 <= size <= min(MAX_SIZE, len(data) - at) and size % 4 == 0:
            count = _run_length(data, at, size)
            yield at, size, count
            at += size * count
        elif match := KNOWN_HEADER.search(data, at + 1):
            at = match.start()
        else:
            return


def _by_size(streams: Streams, run: Run) -> Iterator[dict[int, bytearray]]:
    """Each piece's records. Their sizes differ, so a piece begins where the last one's ended."""
    start = 0
    while start < run.size:
        end = min(start + max(streams.piece_size, 4 * MAX_SIZE), run.size)
        by_size: dict[int, bytearray] = {}
        reached = start
        for offset, data in run.read(start, end):
            for at, size, count in _runs(data):
                by_size.setdefault(size, bytearray()).extend(data[at : at + size * count])
                reached = offset + at + size * count
        end = end if end == run.size else max(reached, end - MAX_SIZE)
        skipped = end - start - sum(map(len, by_size.values()))
        streams.note_skipped(run, start, skipped)
        yield by_size
        start = end


def _of_kind(by_size: dict[int, bytearray], kind: int, dtype: np.dtype[Any]) -> Array:
    parts = []
    for size, stored in by_size.items():
        if size >= dtype.itemsize:  # a later release may lengthen a record
            records: Array = np.ndarray(len(stored) // size, dtype, stored, 0, size)
            parts.append(select(records, np.flatnonzero(records["kind"] == kind)))
    return join(parts, dtype)


def read_ts_track(streams: Streams, is_david: bool) -> dict[int, Index]:
    """The records of each kind that is understood. KEYPOINT has those of models' runs."""
    layouts = FIELDS | ({KEYPOINT: DAVID_KEYPOINT} if is_david else {})
    dtypes = {
        k: dtype_of(size, fields | {"kind": ("u1", 1)}) for k, (size, fields) in layouts.items()
    }
    found = {kind: Index(dtype, field("counter")) for kind, dtype in dtypes.items()}
    found[MARKER_POINT] = Index(dtypes[KEYPOINT], field("iteration"))
    runs = [run for name in streams.names(r"ts_track\.data\.\d+") for run in streams.runs(name)]
    for by_size in (by_size for run in runs for by_size in _by_size(streams, run)):
        records = {kind: _of_kind(by_size, kind, dtype) for kind, dtype in dtypes.items()}
        points = records[KEYPOINT]
        records[MARKER_POINT] = select(points, np.isin(points["tag"], MARKER_TAGS))
        records[KEYPOINT] = select(points, points["tag"] <= MODEL_END)
        for kind, index in found.items():
            index.blocks += index.describe(records[kind])
    return found
