"""Every span on the host."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from ge_prof.analysis._columns.table import Array, Table, Text, repeat
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.host import EXECUTE, LAUNCH, LEVELS, LOAD
from ge_prof.analysis._decode.spans import Spans, Test, each_batch
from ge_prof.analysis._store import abi
from ge_prof.analysis._tables.definition import Definition

# At the other levels a span's type says little, and its item is its name.
NAMED_BY_TYPE = (
    abi.MSPROF_LEVEL_ACL,
    abi.MSPROF_LEVEL_MODEL,
    abi.MSPROF_LEVEL_NODE,
    abi.MSPROF_LEVEL_RUNTIME,
)


def _set(column: Text, rows: Array, values: Text) -> Text:
    """`column`, with `values` in these rows."""
    if not len(rows):
        return column
    if len(rows) == len(column):
        return values
    codes = column.codes.copy()
    codes[rows] = values.codes + len(column.labels)
    return Text.coded(codes, column.labels + values.labels)


def _subjects(capture: Capture, spans: Spans, start: Array) -> Text:
    items, subjects = spans.records["itemId"], Text.constant(None, len(start))
    if len(rows := spans.rows_where(LAUNCH.__eq__)):
        subjects = _set(subjects, rows, capture.host.texts(items[rows]))
    if len(rows := spans.rows_where(EXECUTE.__eq__)):
        models = capture.model_names.at(items[rows].astype("u4"), start[rows])
        subjects = _set(subjects, rows, models)
    if len(rows := spans.rows_where(LOAD.__eq__)):
        loaded = capture.model_names.of_loads(
            items[rows].astype("u4").tolist(), start[rows].tolist()
        )
        subjects = _set(subjects, rows, Text.of(loaded))
    return subjects


def _new(capture: Capture, spans: Spans) -> Spans:
    """At each START, GE sends a loaded model's launches again, to name its tasks."""
    launches = spans.rows_where(LAUNCH.__eq__)
    if not len(old := launches[capture.host.is_repeated(spans.records["endTime"][launches])]):
        return spans
    return spans.at(np.delete(np.arange(len(spans.records)), old))


def _table(capture: Capture, spans: Spans) -> Table:
    spans = _new(capture, spans)
    host, records, clock = capture.host, spans.records, capture.host.folder.host_clock
    begin = records["beginTime"].copy()
    start = clock.time(begin)
    names = Text.coded(spans.kind, [name for _, name in spans.kinds])
    if len(rows := spans.rows_where(lambda kind: kind[0] not in NAMED_BY_TYPE)):
        rows = rows[host.has_texts(records["itemId"][rows])]
        names = _set(names, rows, host.texts(records["itemId"][rows]))
    return capture.table(
        {
            "thread": records["threadId"].copy(),
            "level": Text.coded(spans.kind, [LEVELS.get(n, str(n)) for n, _ in spans.kinds]),
            "name": names,
            "subject": _subjects(capture, spans, start),
            "from_events": repeat(spans.piece is None, len(start), np.bool_),
            "start_ns": start,
            "duration_ns": clock.between(begin, records["endTime"]),
        }
    )


def _passing(capture: Capture, test: Test, spans: Spans) -> Table:
    return _table(capture, spans.at(spans.rows_where(test)))


def _batches(
    capture: Capture, test: Test | None = None, is_strict: bool = False
) -> Iterator[Table]:
    if capture.export:
        return capture.export.spans(test)
    table = partial(_passing, capture, test) if test and is_strict else partial(_table, capture)
    return each_batch(capture.host, table, test)


TABLE = Definition(
    _batches,
    "thread:u4 level:str name:str subject:str from_events:bool start_ns duration_ns",
    model="subject",
    order=("from_events",),
)
# It may leave out loads and executions, and so need not read pieces that hold nothing else.
OTHERS = TABLE._replace(batches=partial(_batches, test=lambda kind: kind not in (EXECUTE, LOAD)))


def only(test: Test) -> Definition:
    return TABLE._replace(batches=partial(_batches, test=test, is_strict=True))
