"""Records in any order, from which those of a range of stamps can be had again and again."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ge_prof.analysis._columns.parallel import ahead
from ge_prof.analysis._columns.spool import Spool
from ge_prof.analysis._columns.table import Array, distinct
from ge_prof.analysis._store.clock import LAST_TICK
from ge_prof.analysis._store.pieces import Piece
from ge_prof.analysis._store.records import join, select

SAMPLE_EVERY = 256
BLOCK_SIZE = 2 << 20  # bytes; a block is read whole for any of its records

Stamps = Callable[[Array], Array]


class Block(NamedTuple):
    low: int
    high: int
    samples: Array
    load: Callable[[], Array]


def field(name: str) -> Stamps:
    return lambda records: records[name].copy()


class Index:
    """`begins` gives the records' unsigned stamps, and `ends` their ends, if they are spans."""

    def __init__(self, dtype: np.dtype[Any], begins: Stamps, ends: Stamps | None = None) -> None:
        self._dtype, self._begins, self._ends = dtype, begins, ends
        self._spool = Spool()
        self.blocks: list[Block] = []

    def describe(self, records: Array, load: Callable[[], Array] | None = None) -> list[Block]:
        """For `blocks`. `load` gives the records again; without it, they are put by."""
        if not len(records):
            return []
        if load is None:
            dtype, get = self._dtype, self._spool.put(records.view(np.uint8).data)
            load = lambda: np.frombuffer(get(), dtype)  # noqa: E731
        begins = self._begins(records)
        high = (self._ends(records) if self._ends else begins).max()
        return [Block(int(begins.min()), int(high), begins[::SAMPLE_EVERY].copy(), load)]

    def of(self, pieces: Iterable[Piece]) -> Index:
        parts = (part for piece in pieces for part in piece.parts(BLOCK_SIZE))
        for blocks in ahead(lambda part: self.describe(part.records(), part.records), parts):
            self.blocks += blocks
        return self

    def samples(self) -> Array:
        return np.concatenate([np.empty(0, np.uint64), *(block.samples for block in self.blocks)])

    def between(self, low: int = 0, high: int = LAST_TICK, where: Stamps | None = None) -> Array:
        """Those that begin before `high` and do not end before `low`, in their stored order."""
        parts = []
        for block in self.blocks:
            if block.high >= low and block.low < high:
                records = block.load()
                if self._ends or block.low < low or block.high >= high:
                    begins = self._begins(records)
                    ends = self._ends(records) if self._ends else begins
                    records = select(records, (ends >= np.uint64(low)) & (begins < np.uint64(high)))
                parts.append(select(records, where(records)) if where else records)
        return join(parts, self._dtype)


def cuts(samples: Array, size: int) -> list[int]:
    """Where to cut the time that was sampled, so that each part has about `size` records."""
    step = max(size // SAMPLE_EVERY, 1)
    return list(distinct(np.sort(samples)[step::step]).tolist())
