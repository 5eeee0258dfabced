"""What both formats give. A series or a piece of work is a dict, as in schemas/monitor.json."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ge_prof.analysis._columns.table import Entry


class Totals(NamedTuple):
    """`facts` is empty if the file is damaged. `series` is told whether its work in flight has
    failed, and whether only models are wanted."""

    facts: Entry
    series: Callable[[bool, bool], Iterable[Entry]]
    running: list[Entry]


DAMAGED = Totals({}, lambda *_: (), [])


class Minute(NamedTuple):
    """When its first and its last work ended. `series` gives None if it is damaged."""

    start_ns: int
    end_ns: int
    number: int
    series: Callable[[bool], list[Entry] | None]
    memory: tuple[int, int] = (-1, -1)  # the bytes that were resident, and on devices


class Latest(NamedTuple):
    """The open minute, from the totals."""

    minute: Minute | None
    kept: list[Entry]


# Of work that has not been parsed yet: its duration, its start, its error if it failed, where it is
# in its log; where the format has them at hand, its series' name and its id; the time by which it
# ranks, and whether it is for another process's request.
Place = tuple[int, int, "bytes | None", int, "bytes | None", "bytes | None", int, bool]
