"""The table of device tasks."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ge_prof.analysis._columns.table import Array, Column, Table, stored
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.device import UNKNOWN
from ge_prof.analysis._decode.operators import COLLECTIVE
from ge_prof.analysis._decode.work import all_work, signature_texts
from ge_prof.analysis._tables.definition import Definition

AS_THEY_ARE = "device stream task context model model_id iteration op_name op_type kernel_name"
AS_THEY_ARE += " task_type start_ns duration_ns wait_ns"
OPTIONAL = ("stream", "task", "context", "model_id", "iteration", "wait_ns", "blocks", "core_ns")
OPTIONAL_FRACTIONS = ("icache_miss_rate", "cube_utilization")


def _greater(work: Table, figure: str) -> Array:
    """Of a mixed kernel's two cores."""
    found: Array = np.maximum(work[f"cube {figure}"], work[f"vector {figure}"], dtype=np.float64)
    return found


def _table(capture: Capture, work: Table) -> Table:
    columns: dict[str, Column] = {name: stored(work, name) for name in AS_THEY_ARE.split()}
    columns |= {
        "blocks": np.where(work["blocks"] > 0, work["blocks"], UNKNOWN),
        "core_ns": np.rint(np.minimum(_greater(work, "ns"), 2.0**62)).astype(np.int64),
        "icache_miss_rate": _greater(work, "misses"),
        "cube_utilization": work["cube_utilization"].astype(np.float64),
        **signature_texts(capture, work, "input_shapes", "output_shapes"),
    }
    return capture.table(columns, OPTIONAL + OPTIONAL_FRACTIONS)


def _batches(capture: Capture) -> Iterator[Table]:
    for work in all_work(capture, with_tensors=True):
        yield _table(capture, work[work["role"] != COLLECTIVE])


TABLE = Definition(
    _batches,
    "device stream task context model:str model_id iteration "
    "op_name:str op_type:str kernel_name:str task_type:str start_ns duration_ns wait_ns blocks "
    "core_ns icache_miss_rate:f8 cube_utilization:f8 input_shapes:str output_shapes:str",
    model="model",
    order=("device", "start_ns"),
)
