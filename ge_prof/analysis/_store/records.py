"""Cuts a stream of bytes into records of one size, finding its way past damage."""

from __future__ import annotations

import ctypes
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from ge_prof.analysis._columns.table import Array

MAX_BREAKS = 1000  # in one piece; past that it is not a stream of these records
MAX_CANDIDATES = 100_000
CONFIRMATIONS = 3

Bytes = memoryview


def fields_of(struct: type[ctypes.Structure], base: int = 0) -> dict[str, tuple[Any, int]]:
    """A generated struct's fields, as numpy formats and offsets."""
    fields = {}
    for name, kind, *_ in struct._fields_:
        is_array = issubclass(kind, ctypes.Array)
        dtype = np.dtype(f"S{ctypes.sizeof(kind)}") if is_array else np.dtype(kind)
        fields[name] = (dtype, base + getattr(struct, name).offset)
    return fields


def dtype_of(size: int, fields: dict[str, tuple[Any, int]]) -> np.dtype[Any]:
    formats, offsets = zip(*fields.values())
    return np.dtype(
        {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size}
    )


@dataclass(frozen=True)
class Layout:
    """A record's fields, and the 16-bit magic number by which it is known, if it has one.
    `stamp` is the field that says when it began."""

    dtype: np.dtype[Any]
    magic: int | None = None
    magic_at: int = 0
    stamp: str = ""

    def marked(self, data: Bytes, start: int, count: int) -> Array:
        """Which of `count` records from `start` have the magic number."""
        if self.magic is None or not count:
            return np.ones(count, bool)
        magics: Array = np.ndarray(count, "<u2", data, start + self.magic_at, self.dtype.itemsize)
        result: Array = magics == self.magic
        return result

    def starts_at(self, data: Bytes, start: int) -> bool:
        count = min((len(data) - start) // self.dtype.itemsize, CONFIRMATIONS)
        return count > 0 and bool(self.marked(data, start, count).all())

    def next_start(self, data: Bytes, start: int) -> int | None:
        assert self.magic is not None
        mark = re.compile(re.escape(self.magic.to_bytes(2, "little")))
        for _ in range(MAX_CANDIDATES):
            if not (match := mark.search(data, start + self.magic_at)):
                return None
            if self.starts_at(data, start := match.start() - self.magic_at):
                return start
            start += 1
        return None


def _good_run(data: Bytes, start: int, layout: Layout) -> int:
    """How many whole records follow one another from `start`. Windows keep the work linear."""
    size = layout.dtype.itemsize
    total = (len(data) - start) // size
    done, window = 0, 4096
    while done < total:
        marked = layout.marked(data, start + done * size, min(window, total - done))
        if not marked.all():
            return done + int(marked.argmin())
        done += len(marked)
        window *= 4
    return total


def join(parts: list[Array], dtype: np.dtype[Any]) -> Array:
    """Concatenates records as bytes, since numpy would pack their fields, slowly."""
    parts = [part for part in parts if len(part)]
    if len(parts) == 1:
        return parts[0]
    raw = np.dtype((np.void, dtype.itemsize))
    return np.concatenate([np.empty(0, raw), *(part.view(raw) for part in parts)]).view(dtype)


def select(records: Array, rows: Array) -> Array:
    """`records[rows]`, for a mask or indices, copied as bytes for the same reason."""
    if rows.dtype == bool:
        rows = np.flatnonzero(rows)
        if len(rows) and rows[-1] - rows[0] == len(rows) - 1:
            return records[rows[0] : rows[-1] + 1]
    chosen: Array = records.view((np.void, records.itemsize)).take(rows).view(records.dtype)
    return chosen


def cut(data: Bytes, layout: Layout, first: int) -> list[tuple[int, Array]]:
    """The runs of whole records, each with its offset. One is expected at `first`."""
    size = layout.dtype.itemsize
    runs: list[tuple[int, Array]] = []
    start: int | None = first if first < len(data) else None
    while start is not None and len(runs) < MAX_BREAKS:
        count = _good_run(data, start, layout)
        end = start + count * size
        following = None
        if len(data) - end >= size and count and layout.starts_at(data, end + size):
            following = end + size  # one record is damaged
        elif end < len(data) and layout.magic is not None:
            following = layout.next_start(data, max(end - size, start) + 1)
            if following is not None and following < end:
                count -= 1  # the last was cut, and what passed for its end is the next one's start
        runs.append((start, np.frombuffer(data, layout.dtype, count, start)))
        start = following
    return runs
