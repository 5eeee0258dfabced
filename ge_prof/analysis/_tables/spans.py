"""Tables of host spans."""

from __future__ import annotations

import numpy as np

from ge_prof.analysis._columns.table import Array, Table, Text
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.host import LEVELS
from ge_prof.analysis._store import abi

# At the other levels a span's type says little, and its item is its name.
NAMED_BY_TYPE = (
    abi.MSPROF_LEVEL_ACL,
    abi.MSPROF_LEVEL_MODEL,
    abi.MSPROF_LEVEL_NODE,
    abi.MSPROF_LEVEL_RUNTIME,
)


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


def _set(column: Text, rows: Array, values: Text) -> Text:
    """`column`, with `values` in these rows."""
    if not len(rows):
        return column
    codes = column.codes.copy()
    codes[rows] = values.codes + len(column.labels)
    return Text.coded(codes, column.labels + values.labels)


def spans_table(capture: Capture) -> Table:
    host, spans, clock = capture.host, capture.host.spans, capture.host.folder.host_clock
    start = clock.time(spans.begin)
    names = Text.coded(spans.kind, [name for _, name in spans.kinds])
    rows = spans.rows_where(lambda level, _: level not in NAMED_BY_TYPE)
    rows = rows[host.has_texts(spans.item[rows])]
    names = _set(names, rows, host.texts(spans.item[rows]))

    subjects = Text.constant(None, len(start))
    rows = spans.rows_named(abi.MSPROF_LEVEL_NODE, "launch")
    subjects = _set(subjects, rows, host.texts(spans.item[rows]))
    rows = spans.rows_named(abi.MSPROF_LEVEL_MODEL, "ModelExecute")
    subjects = _set(
        subjects, rows, capture.model_names.at(spans.item[rows].astype("u4"), start[rows])
    )
    rows = spans.rows_named(abi.MSPROF_LEVEL_MODEL, "ModelLoad")
    loaded = capture.model_names.of_loads((spans.item[rows] % 2**32).tolist(), start[rows].tolist())
    subjects = _set(subjects, rows, Text.of(loaded))
    from_events = np.zeros(len(start), bool)
    from_events[spans.first_paired :] = True
    return capture.table(
        {
            "thread": spans.thread,
            "level": Text.coded(spans.kind, [LEVELS.get(n, str(n)) for n, _ in spans.kinds]),
            "name": names,
            "subject": subjects,
            "from_events": from_events,
            "start_ns": start,
            "duration_ns": clock.between(spans.begin, spans.end),
        }
    )
