"""A stream's slices as ranges of bytes, from which any part can be read by itself."""

from __future__ import annotations

import bisect
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ge_prof.analysis._columns.parallel import WORKERS
from ge_prof.analysis._columns.table import Array
from ge_prof.analysis._store.records import CONFIRMATIONS, Layout, cut, join

PIECE_SIZE = max((20 << 20) // max(WORKERS, 2), 2 << 20)


class Slice(NamedTuple):
    path: str
    size: int
    stamps: tuple[int, int] | None  # the first and last of its records' starts, where it is known


class Run:
    """Consecutive slices, and then what was still in the ring."""

    def __init__(
        self, stream: str, slices: list[Slice], pending: bytes, warn: Callable[[str, str], None]
    ) -> None:
        self.stream, self.slices = stream, slices
        self.starts = [0, *accumulate(one.size for one in slices)]
        self.size = self.starts[-1] + len(pending)
        self._pending, self._warn = pending, warn

    def _fill(self, number: int, offset: int, view: memoryview) -> int:
        if number == len(self.slices):
            view[:] = self._pending[offset : offset + len(view)]
            return len(view)
        path = self.slices[number].path
        name = f"data/{os.path.basename(path)}"
        try:
            with open(path, "rb") as file:
                file.seek(offset)
                return file.readinto(view)
        except FileNotFoundError:
            self._warn("it was deleted while it was being read", name)
        except OSError as error:
            self._warn(str(error.strerror), name)
        return 0

    def read(self, start: int, end: int) -> Iterator[tuple[int, memoryview]]:
        """The offset and the bytes of each stretch that can be read. Mostly there is one."""
        start, end = max(start, 0), min(end, self.size)
        view = np.empty(max(end - start, 0), np.uint8).data
        first = at = start
        number = bisect.bisect_right(self.starts, start) - 1
        while at < end:
            stop = min(self.starts[number + 1], end) if number < len(self.slices) else end
            at += self._fill(number, at - self.starts[number], view[at - start : stop - start])
            if at < stop or at == end:
                yield first, view[first - start : at - start]
                first = at = stop
            number += 1


@dataclass(frozen=True)
class Piece:
    """The records of a run that begin from `start` to before `end`."""

    run: Run
    start: int
    end: int
    layout: Layout
    note_skipped: Callable[[Run, int, int], None] | None = None

    def records(self) -> Array:
        """It reads a little past both ends: to find its step after damage, and a record's tail."""
        size = self.layout.dtype.itemsize
        margin = (CONFIRMATIONS + 1) * size
        parts, skipped = [], 0
        for offset, data in self.run.read(self.start // size * size - margin, self.end + margin):
            phase = -offset % size
            start, end = self.start - offset, self.end - offset
            skipped += max(min(end, len(data)) - max(start, 0), 0)
            for at, records in cut(data, self.layout, phase):
                first, last = (max(-((at - edge) // size), 0) for edge in (start, end))
                parts.append(records[first:last])
                skipped -= max(min(end, at + len(records) * size) - max(start, at), 0)
        if skipped and self.note_skipped:
            self.note_skipped(self.run, self.start, skipped)
        return join(parts, self.layout.dtype)

    def parts(self, size: int) -> Iterator[Piece]:
        starts = range(self.start, self.end, size)
        return (replace(self, start=at, end=min(at + size, self.end)) for at in starts)

    def peek(self, start: int, end: int) -> Array:
        """The records in another part of its run, with no word about damage there."""
        return replace(self, start=max(start, 0), end=max(end, 0), note_skipped=None).records()
