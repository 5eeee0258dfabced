"""The task scheduler's stream: records of several kinds and sizes, each with a small header."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator

import numpy as np

from ge_prof.analysis._columns.table import Array
from ge_prof.analysis._store.folder import Folder
from ge_prof.analysis._store.records import Bytes, dtype_of, join, select

TIMELINE, KEYPOINT, FLIP = 3, 10, 14
HEADER = struct.Struct("<BBH")  # origin, kind, size
MAX_SIZE, SHORT_RUN = 1024, 16
KNOWN_HEADER = re.compile(rb"\x01(?:\x03\x20|\x0a\x28|\x0e\x28)\x00")

_KEYPOINT = {"counter": ("<u8", 8), "iteration": ("<u8", 16), "model": ("<u8", 24)}
FIELDS = {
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


def read_ts_track(folder: Folder, is_david: bool) -> dict[int, Array]:
    """The records of each kind that is understood."""
    by_size: dict[int, bytearray] = {}
    for stream in folder.streams(r"ts_track\.data\.\d+"):
        skipped = 0
        for data in folder.runs(stream):
            skipped += len(data)
            for start, size, count in _runs(data):
                by_size.setdefault(size, bytearray()).extend(
                    memoryview(data)[start : start + size * count]
                )
                skipped -= size * count
        folder.warn_of_skipped(stream, skipped)
    result = {}
    for kind, (size, fields) in (FIELDS | ({KEYPOINT: DAVID_KEYPOINT} if is_david else {})).items():
        dtype, parts = dtype_of(size, fields | {"kind": ("u1", 1)}), []
        for stored_size, stored in by_size.items():
            if stored_size >= size:  # a later release may lengthen a record
                records: Array = np.ndarray(
                    len(stored) // stored_size, dtype, stored, 0, stored_size
                )
                parts.append(select(records, records["kind"] == kind))
        result[kind] = join(parts, dtype)
    return result
