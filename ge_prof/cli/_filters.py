"""The flags that choose a part of the data."""

from __future__ import annotations

import argparse
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ge_prof.analysis import Profile
    from ge_prof.analysis._decode.sources import Sources

M_ARENA_MAX = -8


def _moment(text: str) -> int:
    from ge_prof.analysis._store.selection import time_of

    try:
        return time_of(text, time.time_ns())
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _pids(text: str) -> list[int]:
    words = text.replace(",", " ").split()
    if not words or not all(word.isdecimal() and len(word) < 20 for word in words):
        raise argparse.ArgumentTypeError("give a process's number, or several with commas")
    return list(map(int, words))


def add_filters(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("filters")
    when = 'a span before now, such as 5m, or a time, such as 15:20 or "2026-12-25 15:20"'
    group.add_argument(
        "--since", type=_moment, metavar="WHEN", help=f"what began from then: {when}"
    )
    group.add_argument("--until", type=_moment, metavar="WHEN", help="what began before then")
    group.add_argument(
        "--pid", type=_pids, action="extend", metavar="N", help="this process; may be repeated"
    )
    group.add_argument(
        "--model", action="append", metavar="NAME", help="this model; may be repeated"
    )
    parser.set_defaults(usage_error=parser.error)


def read_chosen(options: argparse.Namespace, *folders: str) -> Profile:
    import ctypes

    from ge_prof.analysis import read

    ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)  # or each thread keeps what it has freed
    if None not in (options.since, options.until) and options.since >= options.until:
        options.usage_error("--since must come before --until")
    chosen = {name: getattr(options, name) for name in ("since", "until", "pid", "model")}
    return read(*folders, **chosen)


def why_nothing_served(sources: Sources) -> list[str]:
    if not sources.all_monitors:
        remedy = 'set "monitor": true in "ge_prof", and give the folder that the config names'
        remedy += "; if so, no request or model has been seen yet, or its disk is full"
        return [f"there are no files of the monitor's here; {remedy}", *sources.warnings]
    return [sources.why_empty() or "no request or execution has ended yet", *sources.warnings]
