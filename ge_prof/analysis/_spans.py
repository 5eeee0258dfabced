"""Tables of host spans."""

from __future__ import annotations

from ge_prof.analysis import _abi as abi
from ge_prof.analysis._capture import Capture
from ge_prof.analysis._table import Table


def executions_table(capture: Capture) -> Table:
    spans, clock = capture.host.spans, capture.host.folder.host_clock
    rows = spans.rows_named(abi.MSPROF_LEVEL_MODEL, "ModelExecute")
    ids, begin = spans.item[rows].astype("u4"), spans.begin[rows]
    start = clock.time(begin)
    return capture.table(
        {
            "thread": spans.thread[rows],
            "model": capture.model_names.at(ids, start),
            "model_id": ids,
            "start_ns": start,
            "duration_ns": clock.between(begin, spans.end[rows]),
        }
    )
