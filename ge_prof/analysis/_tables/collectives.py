"""Each run of a collective operation, such as an all-reduce."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ge_prof.analysis._columns.table import ROWS_PER_CHUNK, Column, Table, repeat, stored
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.collectives import communication_of, full_names
from ge_prof.analysis._store import abi
from ge_prof.analysis._tables.definition import Definition

AS_THEY_ARE = ("group", "algorithm", "bytes", "start_ns", "duration_ns", "wait_ns")


def _table(capture: Capture, device: int, found: Table) -> Table:
    ids = np.where(found["model_id"] < 0, abi.MSPROF_NO_MODEL, found["model_id"])
    columns: dict[str, Column] = {"device": repeat(device, len(found)), "name": full_names(found)}
    columns |= {"type": stored(found, "op_type")} | {n: stored(found, n) for n in AS_THEY_ARE}
    columns |= {
        "rank": found["rank"].astype(np.int64),
        "model": capture.model_names.at(ids, found["start_ns"]),
    }
    return capture.table(columns, ("bytes", "wait_ns", "rank"))


def _batches(capture: Capture) -> Iterator[Table]:
    for device in capture.devices:
        if found := communication_of(capture, device):
            for at in range(0, len(found.collectives), ROWS_PER_CHUNK):
                yield _table(capture, device.number, found.collectives[at : at + ROWS_PER_CHUNK])


TABLE = Definition(
    _batches,
    "device name:str type:str group:str algorithm:str bytes start_ns duration_ns wait_ns rank "
    "model:str",
    model="model",
)
