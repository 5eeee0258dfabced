"""Models' executions, in host time. A failed one has a record of its own, which stands for it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ge_prof.analysis._columns.joins import Intervals
from ge_prof.analysis._columns.table import Array, Table, Text, repeat
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.host import EXECUTE, info_layout
from ge_prof.analysis._decode.spans import MARGIN, Spans, each_batch
from ge_prof.analysis._store import abi
from ge_prof.analysis._store.records import select
from ge_prof.analysis._tables.definition import Definition

FAILURE = info_layout(abi.MsprofAdditionalInfo, abi.FailureInfo)
FAILURE_STREAMS = r"(un)?aging\.additional\.ge_prof_failure"


def _table(
    capture: Capture, threads: Array, ids: Array, begin: Array, end: Array, errors: Text | None
) -> Table:
    clock = capture.host.folder.host_clock
    start = clock.time(begin)
    return capture.table(
        {
            "thread": threads.copy(),
            "model": capture.model_names.at(ids, start),
            "model_id": ids,
            "start_ns": start,
            "duration_ns": clock.between(begin, end),
            "failed": repeat(errors is not None, len(start), np.bool_),
            "error": errors or Text.constant(None, len(start)),
        }
    )


def _errors(records: Array) -> Text:
    return Text.of([error.decode(errors="replace") for error in records["error"].tolist()])


def _batches(capture: Capture) -> Iterator[Table]:
    claimed = []  # the times at which the runtime's spans of the failures may begin
    for piece in capture.host.pieces(FAILURE_STREAMS, FAILURE, MARGIN):
        records = piece.records()
        threads, begin, end = (
            records[name].copy() for name in ("threadId", "timeStamp", "endTime")
        )
        yield _table(capture, threads, records["modelId"].copy(), begin, end, _errors(records))
        if (rows := records["hasSpan"] == 0).any():
            claimed.append((threads[rows], begin[rows] - np.uint64(1), end[rows]))
    failures = Intervals(*map(np.concatenate, zip(*claimed))) if claimed else None

    def table(spans: Spans) -> Table:
        records = spans.where(EXECUTE.__eq__)
        if spans.piece and (is_marked := records["reserve"] == abi.FAILURE_TYPE).any():
            records = select(records, ~is_marked)
        if failures:
            rows = failures.around(records["threadId"].copy(), records["beginTime"].copy())
            records = select(records, rows < 0)
        ids, begin = records["itemId"].astype("u4"), records["beginTime"].copy()
        return _table(capture, records["threadId"], ids, begin, records["endTime"], None)

    yield from each_batch(capture.host, table, EXECUTE.__eq__)


TABLE = Definition(
    _batches,
    "thread:u4 model:str model_id:u4 start_ns duration_ns failed:bool error:str",
    model="model",
)
