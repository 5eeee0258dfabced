"""The frequency of a device's cores over time."""

from __future__ import annotations

import numpy as np

from ge_prof.analysis._columns.table import Array
from ge_prof.analysis._store.records import Layout, dtype_of, select
from ge_prof.analysis._store.streams import Streams

CHANGE = np.dtype([("counter", "<u8"), ("value", "<u4"), ("padding", "<u4")])
PER_BLOCK, OF_FREQUENCY = 55, 0
BLOCK = Layout(
    dtype_of(888, {"count": ("<u4", 0), "kind": ("<u4", 4), "changes": ((CHANGE, PER_BLOCK), 8)})
)


def read_changes(streams: Streams) -> Array:
    """In order, each with its new value in MHz."""
    blocks = streams.records(r"lpm(Freq|Info)Conv\.data\.\d+", BLOCK)
    blocks = select(blocks, blocks["kind"] == OF_FREQUENCY)
    changes = blocks["changes"][np.arange(PER_BLOCK) < blocks["count"][:, None]]
    return np.sort(changes[changes["value"] > 0], order="counter")
