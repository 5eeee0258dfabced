"""A window of time, and the pieces of a stream that hold its records.

Our slices have an index. CANN's and 0.1's are searched by time, and there a span that ends
megabytes of records after the window can be missed. The host's records of a capture with
aclgraph are read whole.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ge_prof.analysis._columns.table import Array
from ge_prof.analysis._store.clock import NS_PER_US, Clock
from ge_prof.analysis._store.pieces import Piece

EARLIEST, LATEST = -(2**63), 2**63 - 1
SMALL_STREAM, PROBE_SIZE, ORDER_PROBES = 16 << 20, 32 << 10, 8


class Window(NamedTuple):
    """What begins from `since` to before `until`, in ns since the epoch."""

    since: int = EARLIEST
    until: int = LATEST

    def holds(self, times: Array | int) -> Any:
        return (times >= self.since) & (times < self.until)

    def ticks(self, clock: Clock) -> tuple[int, int]:
        """A little wider, for rounding."""
        return clock.ticks(self.since - NS_PER_US), clock.ticks(self.until + NS_PER_US)


ALWAYS = Window()


def _by_index(pieces: list[Piece], low: int, high: int, margin: int) -> Iterator[Piece]:
    """A slice with no index, such as the open one, is read."""
    wanted = {}
    for run in {piece.run for piece in pieces}:
        stamps = [one.stamps for one in run.slices] + [None]
        wanted[run] = [
            (start - margin, end + margin)
            for start, end, own in zip(run.starts, [*run.starts[1:], run.size], stamps)
            if end > start and (own is None or (own[1] >= low and own[0] <= high))
        ]
    for piece in pieces:
        parts = [(a, b) for a, b in wanted[piece.run] if a < piece.end and b > piece.start]
        if parts:
            start, end = max(parts[0][0], piece.start), min(parts[-1][1], piece.end)
            yield replace(piece, start=start, end=end)


def _stamps(piece: Piece, size: int | None = None) -> Array:
    records = piece.peek(piece.start, piece.start + size if size else piece.end)
    stamps: Array = records[piece.layout.stamp]
    return stamps


def _reached(piece: Piece) -> int:
    """About what time it was when this piece was begun. A few stamps may be old, or damaged."""
    stamps = sorted(_stamps(piece, PROBE_SIZE).tolist())
    return int(stamps[len(stamps) // 2]) if stamps else -1


def _first_from(pieces: list[Piece], stamp: int) -> int:
    low, high = 0, len(pieces)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if _reached(pieces[middle]) < stamp else (low, middle)
    return low


def _by_search(pieces: list[Piece], low: int, high: int, margin: int) -> list[Piece]:
    """Records are stored as they end, so they are in rough order. From where the window seems to
    lie, this goes outwards until it meets a piece with nothing of it."""
    spread = [_reached(piece) for piece in pieces[:: len(pieces) // ORDER_PROBES + 1]]
    if spread != sorted(spread) or -1 in spread:
        return pieces

    def is_clear(piece: Piece, before: bool) -> bool:
        stamps = _stamps(piece)
        return len(stamps) > 0 and not (stamps >= low if before else stamps <= high).any()

    first, last = max(_first_from(pieces, low) - 1, 0), _first_from(pieces, high)
    while first > 0 and not is_clear(pieces[first - 1], before=True):
        first -= 1
    while last < len(pieces) and not is_clear(pieces[last], before=False):
        last += 1
    more = -(-margin // (pieces[0].end - pieces[0].start))
    return pieces[max(first - more, 0) : last + more]


def choose(pieces: list[Piece], low: int, high: int, margin: int) -> list[Piece]:
    """Of one stream, those with stamps from `low` to `high`, and `margin` bytes on each side."""
    runs = {piece.run for piece in pieces}
    if any(one.stamps for run in runs for one in run.slices):
        return list(_by_index(pieces, low, high, margin))
    if sum(run.size for run in runs) <= SMALL_STREAM:
        return pieces
    return _by_search(pieces, low, high, margin)
