"""Puts more rows than memory holds in order of `start_ns`."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ge_prof.analysis._columns.joins import time_order
from ge_prof.analysis._columns.parallel import WORKERS, ahead
from ge_prof.analysis._columns.spool import Spool
from ge_prof.analysis._columns.table import Array, Table, concat, distinct, pack, unpack

BLOCK_ROWS, SAMPLE_EVERY = 1 << 13, 64
BATCH_ROWS = max((1 << 17) // WORKERS, 1 << 14)
EARLIEST, LATEST = -(2**63), 2**63 - 1


class _Block(NamedTuple):
    low: int
    high: int
    get: Callable[[], bytes]


class TimeOrdered:
    """Each batch's rows all begin before the next one's. Within a batch they have no order.

    It may be read any number of times."""

    def __init__(self, batches: Iterable[Table]) -> None:
        self._spool = Spool()
        stored = list(ahead(self._put_by, batches))
        self._blocks = [block for own, _ in stored for block in own]
        samples = np.sort(np.concatenate([np.empty(0, np.int64), *(x for _, x in stored)]))
        step = BATCH_ROWS // SAMPLE_EVERY
        self._cuts = distinct(samples[step::step]).tolist()
        self.lows, self.highs = (np.array([block[n] for block in self._blocks]) for n in (0, 1))

    def _put_by(self, batch: Table) -> tuple[list[_Block], Array]:
        batch = batch[time_order(batch["start_ns"])]
        parts = (batch[at : at + BLOCK_ROWS] for at in range(0, len(batch), BLOCK_ROWS))
        blocks = [
            _Block(x["start_ns"][0], x["start_ns"][-1], self._spool.put(pickle.dumps(pack(x))))
            for x in parts
        ]
        return blocks, batch["start_ns"][::SAMPLE_EVERY].copy()

    def _between(self, bounds: tuple[int, int]) -> list[Table]:
        wanted = np.flatnonzero((self.highs >= bounds[0]) & (self.lows < bounds[1])).tolist()
        tables = (unpack(pickle.loads(self._blocks[number].get())) for number in wanted)
        parts = [t[slice(*np.searchsorted(t["start_ns"], bounds))] for t in tables]
        return [concat(parts)] if any(map(len, parts)) else []

    def __iter__(self) -> Iterator[Table]:
        for found in ahead(self._between, zip([EARLIEST, *self._cuts], [*self._cuts, LATEST])):
            yield from found
