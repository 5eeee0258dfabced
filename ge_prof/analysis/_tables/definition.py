"""What a table's file gives. To add a table, write such a file and name it in `_profile.py`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ge_prof.analysis._columns.table import Column, Table, Text
from ge_prof.analysis._decode.capture import Capture

SOURCE = ("capture", "process")  # the columns that follow a table's own, in exports only


class Definition(NamedTuple):
    batches: Callable[[Capture], Iterator[Table]]
    columns: str  # after host and pid, each with numpy's type, or `str`; int64 if it has none
    time: str = "start_ns"  # the column that a window goes by
    model: str | None = None  # the column that names a row's model
    order: tuple[str, ...] = ()  # by which a whole capture's rows are sorted

    def blank(self) -> Table:
        columns: dict[str, Column] = {}
        for column in f"host:str pid {self.columns} capture:str process:str".split():
            name, _, kind = column.partition(":")
            columns[name] = Text.of([]) if kind == "str" else np.empty(0, kind or np.int64)
        return Table(columns)
