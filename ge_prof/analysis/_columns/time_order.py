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


def in_time_order(batches: Iterable[Table]) -> Iterator[Table]:
    """Each batch's rows all begin before the next one's. Within a batch they have no order."""
    spool = Spool()

    def put_by(batch: Table) -> tuple[list[_Block], Array]:
        batch = batch[time_order(batch["start_ns"])]
        parts = (batch[at : at + BLOCK_ROWS] for at in range(0, len(batch), BLOCK_ROWS))
        blocks = [
            _Block(part["start_ns"][0], part["start_ns"][-1], spool.put(pickle.dumps(pack(part))))
            for part in parts
        ]
        return blocks, batch["start_ns"][::SAMPLE_EVERY].copy()

    stored = list(ahead(put_by, batches))
    if not stored:
        return
    blocks = [block for own, _ in stored for block in own]
    lows, highs = (np.array([block[side] for block in blocks]) for side in (0, 1))
    step = BATCH_ROWS // SAMPLE_EVERY
    cuts = distinct(np.sort(np.concatenate([samples for _, samples in stored]))[step::step])

    def between(bounds: tuple[int, int]) -> list[Table]:
        wanted = np.flatnonzero((highs >= bounds[0]) & (lows < bounds[1])).tolist()
        tables = (unpack(pickle.loads(blocks[number].get())) for number in wanted)
        parts = [t[slice(*np.searchsorted(t["start_ns"], bounds))] for t in tables]
        return [concat(parts)] if any(map(len, parts)) else []

    for found in ahead(between, zip([EARLIEST, *cuts.tolist()], [*cuts.tolist(), LATEST])):
        yield from found
