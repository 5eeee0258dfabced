"""Operators' inputs and outputs, which are recorded from L1 up."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ge_prof.analysis._columns.parallel import ahead
from ge_prof.analysis._columns.table import Table, Text, group_rows
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.host import info_layout
from ge_prof.analysis._store import abi
from ge_prof.analysis._store.pieces import Piece
from ge_prof.analysis._tables.definition import Definition

MAX_TENSORS, WORDS = 5, 11  # a direction, a format, a type and eight dimensions
TENSORS = info_layout(
    abi.MsprofAdditionalInfo,
    {"opName": ("<u8", 24), "count": ("<u4", 32), "tensors": (f"({MAX_TENSORS},{WORDS})<i4", 36)},
)
FORMATS = {
    0: "NCHW",
    1: "NHWC",
    2: "ND",
    3: "NC1HWC0",
    4: "FRACTAL_Z",
    29: "FRACTAL_NZ",
    30: "NCDHW",
}
DATA_TYPES = {0: "FLOAT", 1: "FLOAT16", 2: "INT8", 3: "INT32", 4: "UINT8", 6: "INT16", 7: "UINT16"}
DATA_TYPES |= {
    8: "UINT32",
    9: "INT64",
    10: "UINT64",
    11: "DOUBLE",
    12: "BOOL",
    27: "BF16",
    29: "INT4",
}


def _by(names: dict[int, str]) -> Callable[[int], str]:
    return lambda number: names.get(number, str(number))


def _shape(dimensions: list[int]) -> str:
    while dimensions and dimensions[-1] == 0:
        dimensions.pop()
    return ",".join(map(str, dimensions))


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
            "direction": Text.named(tensors[:, 0], _by({0: "input", 1: "output"})),
            "format": Text.named(tensors[:, 1] & 0xFF, _by(FORMATS)),
            "data_type": Text.named(tensors[:, 2], _by(DATA_TYPES)),
            "shape": Text.coded(codes, [_shape(shape) for shape in tensors[examples, 3:].tolist()]),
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
