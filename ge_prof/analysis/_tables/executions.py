"""Models' executions, in host time."""

from __future__ import annotations

from collections.abc import Iterator

from ge_prof.analysis._columns.table import Table
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.host import EXECUTE
from ge_prof.analysis._decode.spans import Spans, each_batch
from ge_prof.analysis._tables.definition import Definition


def _batches(capture: Capture) -> Iterator[Table]:
    def table(spans: Spans) -> Table:
        records, clock = spans.where(EXECUTE.__eq__), capture.host.folder.host_clock
        ids, begin = records["itemId"].astype("u4"), records["beginTime"].copy()
        start = clock.time(begin)
        return capture.table(
            {
                "thread": records["threadId"].copy(),
                "model": capture.model_names.at(ids, start),
                "model_id": ids,
                "start_ns": start,
                "duration_ns": clock.between(begin, records["endTime"]),
            }
        )

    return each_batch(capture.host, table, EXECUTE.__eq__)


TABLE = Definition(_batches, "thread:u4 model:str model_id:u4 start_ns duration_ns", model="model")
