"""Finds the graphs and the tasks in an OM file. The weights and the kernels are never read."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

HEADER = struct.Struct("<4s4xI68xBxB73xI24xQ")
HEADER_SIZE, MAGIC, FIRST_VERSION = 256, b"IMOD", 0x10000000
FLOW, BUNDLE = 3, 5  # kinds of file
GRAPH, WEIGHTS, TASKS, MEMBER = 0, 1, 2, 24  # kinds of partition
MAX_PARTITIONS, MAX_READ = 20_000, 256 * 10**6  # in a whole file


class BadModel(Exception):
    """Its text completes a sentence that begins with the file's name."""


class Part(NamedTuple):
    """A static model has one. A dynamic one has its whole graph, and then each static stretch."""

    graph: bytes
    tasks: bytes
    weight_bytes: int


class Member(NamedTuple):
    parts: list[Part]
    is_flow: bool
    place: int | None  # in a bundle


class _Extent(NamedTuple):
    kind: int
    start: int
    size: int


class Partitions:
    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file, self._size = file, size
        self._read_so_far = self._listed = 0

    def _read(self, start: int, size: int) -> bytes:
        if start + size > self._size:
            raise BadModel("damaged: a partition lies beyond its end")
        self._read_so_far += size
        if self._read_so_far > MAX_READ:
            raise BadModel(f"its graph is larger than {MAX_READ // 10**6} MB, which is the limit")
        self._file.seek(start)
        return self._file.read(size).ljust(size, b"\0")

    def _table(self, at: int, is_wide: bool) -> list[_Extent]:
        """Like GE, it takes the partitions to follow one another, whatever their offsets say."""
        entry = struct.Struct("<I12xQ" if is_wide else "<I4xI")
        count = int.from_bytes(self._read(at, 4), "little")
        self._listed += count
        if not count or self._listed > MAX_PARTITIONS:
            raise BadModel(f"damaged: its table lists {count:,} partitions")
        at += entry.size // 3
        table, extents = self._read(at, count * entry.size), []
        at += len(table)
        for kind, size in entry.iter_unpack(table):
            extents.append(_Extent(kind, at, size))
            at += size
        if at > self._size:
            raise BadModel("damaged: a partition lies beyond its end")
        return extents

    def _part(self, extents: list[_Extent]) -> Part:
        found = {extent.kind: extent[1:] for extent in extents}
        if GRAPH not in found:
            raise BadModel("it holds no graph, as a model for a nano chip does not")
        graph, tasks = (self._read(*found.get(kind, (0, 0))) for kind in (GRAPH, TASKS))
        return Part(graph, tasks, found.get(WEIGHTS, (0, 0))[1])

    def members(self, at: int = 0, index: int | None = None) -> Iterator[Member]:
        magic, version, is_encrypted, kind, count, length = HEADER.unpack(
            self._read(at, HEADER.size)
        )
        if magic != MAGIC or (kind == BUNDLE and index is not None):
            raise BadModel(f"damaged: member {index} of the bundle is no model")
        if is_encrypted:
            raise BadModel("it is encrypted, so its graph cannot be read")
        # Nano's tables are wide even without the long length: they have padding in that place.
        is_wide = bool(length) or kind == FLOW or not any(self._read(at + HEADER_SIZE + 12, 4))
        extents = self._table(at + HEADER_SIZE, is_wide)
        if kind == BUNDLE:
            for number, member in enumerate(x for x in extents if x.kind == MEMBER):
                yield from self.members(member.start, number)
            return
        parts = [self._part(extents)]
        while len(parts) < count and version != FIRST_VERSION and kind != FLOW:
            extents = self._table(extents[-1].start + extents[-1].size, is_wide)
            parts.append(self._part(extents))
        yield Member(parts, kind == FLOW, index)
