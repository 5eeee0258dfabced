"""Operators' inputs and outputs, which are recorded from L1 up."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from ge_prof.analysis._columns.parallel import ahead
from ge_prof.analysis._columns.table import Table, Text, group_rows
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.tensors import (
    MAX_TENSORS,
    TENSORS,
    data_type_name,
    format_name,
    shape_text,
)
from ge_prof.analysis._store.pieces import Piece
from ge_prof.analysis._tables.definition import Definition


def _table(capture: Capture, piece: Piece) -> Table:
    records = piece.records()
    rows, places = np.nonzero(np.arange(MAX_TENSORS) < records["count"][:, None])
    tensors = records["tensors"][rows, places]
    codes, examples = group_rows(list(tensors[:, 3:].T))
    return capture.table(
        {
            "thread": records["threadId"][rows],
            "time_ns": capture.host.folder.host_clock.time(records["timeStamp"][rows]),
            "op_name": capture.host.texts(records["opName"][rows]),
            "direction": Text.named(
                tensors[:, 0], lambda n: {0: "input", 1: "output"}.get(n, str(n))
            ),
            "format": Text.named(tensors[:, 1] & 0xFF, format_name),
            "data_type": Text.named(tensors[:, 2], lambda n: data_type_name(n).removeprefix("DT_")),
            "shape": Text.coded(
                codes, [shape_text(shape) for shape in tensors[examples, 3:].tolist()]
            ),
        }
    )


def _batches(capture: Capture) -> Iterator[Table]:
    pieces = capture.host.pieces(r"(un)?aging\.additional\.tensor_info", TENSORS)
    return ahead(partial(_table, capture), pieces)


TABLE = Definition(
    _batches,
    "thread:u4 time_ns op_name:str direction:str format:str data_type:str shape:str",
    time="time_ns",
)
