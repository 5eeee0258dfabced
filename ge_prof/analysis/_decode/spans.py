"""The host's spans, a piece at a time. Some are stored whole, and some as two events."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ge_prof.analysis._columns.parallel import ahead
from ge_prof.analysis._columns.table import Array, group_rows, look_up
from ge_prof.analysis._decode.host import LEVELS, SPAN, SPAN_STREAMS, Host, Kind
from ge_prof.analysis._store import abi
from ge_prof.analysis._store.pieces import Piece
from ge_prof.analysis._store.records import join, select

IDENTITY = ("itemId", "requestId", "type", "threadId", "level")
EVENTS_PER_BATCH, MAX_OPEN_EVENTS = 1 << 17, 1 << 16
MARGIN = 1 << 20  # bytes past a window, in which an event's other end is looked for

Result = TypeVar("Result")
Test = Callable[[Kind], bool]


@dataclass(frozen=True)
class Spans:
    """As they were stamped. `piece` is where they are stored; those made of events have none."""

    records: Array
    kind: Array  # an index into `kinds`
    kinds: list[Kind]
    piece: Piece | None

    def rows_where(self, test: Test) -> Array:
        wanted = np.array([test(kind) for kind in self.kinds], bool)
        return np.flatnonzero(look_up(wanted, self.kind)) if wanted.any() else np.empty(0, np.intp)

    def at(self, rows: Array) -> Spans:
        return Spans(select(self.records, rows), self.kind[rows], self.kinds, self.piece)

    def where(self, test: Test) -> Array:
        """The records whose level and name pass."""
        if all(map(test, self.kinds)):
            return self.records
        return select(self.records, self.rows_where(test))


def _classified(host: Host, records: Array, piece: Piece | None) -> Spans:
    kind, examples = group_rows([records["level"], records["type"]])
    numbers = zip(records["level"][examples].tolist(), records["type"][examples].tolist())
    kinds = [(level, host.type_name(level, number)) for level, number in numbers]
    if unknown := sorted({level for level, _ in kinds} - LEVELS.keys()):
        host.folder.warn(f"spans of the unknown level(s) {unknown} go by number", "data")
    return Spans(records, kind, kinds, piece)


def stored_in(host: Host, piece: Piece) -> tuple[Spans, Array]:
    """Its whole spans, and its events."""
    records = piece.records()
    # The runtime leaves a start of 0 in a span that was under way when the capture began.
    records = select(records, records["beginTime"] != 0)
    is_event = records["eventFlag"] == np.uint64(abi.MSPROF_EVENT_MARK)
    if not is_event.any():
        return _classified(host, records, piece), join([], SPAN.dtype)
    return _classified(host, select(records, ~is_event), piece), select(records, is_event)


def _in_order(events: Array) -> tuple[Array, Array]:
    """By identity and time; and which of those have the identity of the next."""
    identity = [events[name].copy() for name in IDENTITY]
    order = np.lexsort([events["timeStamp"], *identity])
    same = np.ones(max(len(order) - 1, 0), bool)
    for column in identity:
        same &= column[order[1:]] == column[order[:-1]]
    return order, same


def _pair(events: Array) -> tuple[Array, Array]:
    """In time order, each two events with the same identity open and close a span. Returns the
    spans, and the events that are left."""
    order, same = _in_order(events)
    places = np.arange(len(same))
    group_start = np.maximum.accumulate(np.where(np.append(False, same)[:-1], 0, places))
    opens = np.flatnonzero(same & ((places - group_start) % 2 == 0))
    spans = select(events, order[opens])
    spans["endTime"] = events["timeStamp"][order[opens + 1]]
    left = np.ones(len(events), bool)
    left[order[opens]] = left[order[opens + 1]] = False
    return spans, select(events, left)


def _pieces(host: Host, with_loads: bool) -> tuple[list[Piece], bool]:
    """Those for the window; and whether they are all. Where request ids repeat, only the count from
    the stream's start tells an opening event from a closing one."""
    every = host.streams.pieces(SPAN_STREAMS, SPAN)
    chosen = host.pieces(SPAN_STREAMS, SPAN, MARGIN, with_loads)
    if len(chosen) == len(every) or (with_loads and host.has_graphs):
        return every, True
    for piece in {piece.run.stream: piece for piece in reversed(chosen)}.values():
        _, same = _in_order(stored_in(host, piece)[1])
        if (same[1:] & same[:-1]).any():
            return every, True
    return chosen, False


def each_batch(
    host: Host, work: Callable[[Spans], Result], test: Test | None = None, with_loads: bool = False
) -> Iterator[Result]:
    """What `work` makes of each batch, on any thread. A piece that is known to hold no kind that
    passes `test` is not read again."""

    def read(piece: Piece) -> tuple[Result, Array]:
        spans, events = stored_in(host, piece)
        if not len(events):
            host.kinds_in[piece.run, piece.start, piece.end] = spans.kinds
        return work(spans), events

    def may_pass(piece: Piece) -> bool:
        kinds = host.kinds_in.get((piece.run, piece.start, piece.end))
        return test is None or kinds is None or any(map(test, kinds))

    pieces, are_all = _pieces(host, with_loads)
    waiting: list[Array] = []
    lost = 0

    def close() -> Result:
        nonlocal waiting, lost
        spans, left = _pair(join(waiting, SPAN.dtype))
        waiting, lost = [left[-MAX_OPEN_EVENTS:]], lost + max(len(left) - MAX_OPEN_EVENTS, 0)
        return work(_classified(host, spans, None))

    for result, events in ahead(read, filter(may_pass, pieces)):
        yield result
        waiting += [events] if len(events) else []
        if sum(map(len, waiting)) >= EVENTS_PER_BATCH:
            yield close()
    if waiting:
        yield close()
        unpaired = (lost + len(waiting[0])) * are_all
        host.folder.count(None, unpaired, "event(s) with no other end were left out", "data")
