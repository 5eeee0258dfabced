"""The share of each task's cycles in which each pipe of its cores was busy."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ge_prof.analysis._columns.table import Column, Table, Text, stored
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.cores import CORES, PIPES, RATIOS
from ge_prof.analysis._decode.work import work_of
from ge_prof.analysis._tables.definition import Definition

OF_TASK = ("device", "stream", "task", "context", "start_ns", "op_name")
TASKS_AT_ONCE = 1 << 14


def _table(capture: Capture, work: Table) -> Table:
    ratios = np.column_stack([work[name] for name in RATIOS])
    rows, places = np.nonzero(ratios >= 0)
    tasks = Table({name: stored(work, name) for name in (*OF_TASK, "model")})[rows]
    columns: dict[str, Column] = {name: stored(tasks, name) for name in OF_TASK}
    columns |= {
        "core": Text((places // len(PIPES)).astype(np.int32), list(CORES)),
        "pipe": Text((places % len(PIPES)).astype(np.int32), list(PIPES)),
        "ratio": ratios[rows, places].astype(np.float64),
        "model": stored(tasks, "model"),
    }
    return capture.table(columns, ("stream", "context"))


def _batches(capture: Capture) -> Iterator[Table]:
    for device in capture.devices:
        if capture.export or device.streams.names(device.pattern("ffts_profile")):
            for work in work_of(capture, device):
                for at in range(0, len(work), TASKS_AT_ONCE):
                    yield _table(capture, work[at : at + TASKS_AT_ONCE])


TABLE = Definition(
    _batches,
    "device stream task context start_ns op_name:str core:str pipe:str ratio:f8 model:str",
    model="model",
)
