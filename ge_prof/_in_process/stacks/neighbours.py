"""What else was busy, for work that waits on a lock. Who has a lock cannot be known, so the likely
ones are those whose code has a name that the waiting line has."""

from __future__ import annotations

import dis
from collections.abc import Iterable
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

from ge_prof._in_process.stacks.frames import MOST_BYTES, Stack, libraries_within, own_part, text

MOST_SHOWN = 3
LIKELY = "!"  # before whose stack it is
COMMON_NAMES = {"self", "cls", "app", "state", "acquire", "release", "wait", "get", "put", "join"}
COMMON_NAMES |= {"result", "submit", "map", "timeout", "time", "sleep", "asyncio", "threading"}
COMMON_NAMES |= {"__enter__", "__exit__", "__aenter__", "__aexit__"}
IDLE_IN = frozenset(["threading", "queue", "selectors", "socket", "socketserver", "asyncio"])


class Neighbour(NamedTuple):
    whose: str
    stack: Stack
    is_request: bool
    own: Stack  # found once, since each waiter in a crowd asks for that of every other

    @classmethod
    def of(cls, whose: str, stack: Stack, is_request: bool) -> Neighbour:
        return cls(whose, stack, is_request, own_part(stack))


@lru_cache(maxsize=256)
def _names_on(code: CodeType, line: int) -> frozenset[str]:
    lines, names, now = dict(dis.findlinestarts(code)), set(), None
    for step in dis.get_instructions(code):
        now = lines.get(step.offset, now)
        if now == line and step.opname.startswith("LOAD") and step.opname != "LOAD_CONST":
            names.add(step.argval)
    return frozenset(name for name in names if type(name) is str) - COMMON_NAMES


def _class_of(code: CodeType) -> tuple[str, str] | None:
    name = getattr(code, "co_qualname", "").rpartition(".")[0]
    return (code.co_filename, name) if name and code.co_varnames[:1] == ("self",) else None


def _is_idle(one: Neighbour) -> bool:
    return not one.is_request and (
        bool(libraries_within(one.stack) & IDLE_IN) or one.own[-1][0].co_name == "<module>"
    )


def likely_holders(waiter: Stack, neighbours: Iterable[Neighbour]) -> bytes:
    """`neighbours` has the oldest requests first. Other waiters are left out if any is not one."""
    place = own_part(waiter)[-1:]
    names = _names_on(*place[0][:2]) if place else frozenset()
    its_class = _class_of(place[0][0]) if place else None
    found: list[tuple[tuple[bool, bool, bool], Neighbour]] = []
    for one in neighbours:
        if own := one.own:
            knows = any(
                not names.isdisjoint(code.co_names + code.co_freevars + code.co_varnames)
                for code, _, _ in own
            )
            is_kin = its_class is not None and any(_class_of(x[0]) == its_class for x in own)
            if knows or not _is_idle(one):
                found.append(((own[-1:] == place, not knows, not is_kin), one))
    best = min((rank for rank, _ in found), default=(True, True, True))
    shown = [one for rank, one in found if rank == best][:MOST_SHOWN]
    mark = "" if best[1] else LIKELY
    room = MOST_BYTES // max(len(shown), 1) - 2
    return b"\n\n".join(text(one.stack, mark + one.whose, room) for one in shown)
