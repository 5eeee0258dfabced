"""`ge-prof slow`."""

from __future__ import annotations

import argparse
import json
import time

from rich.cells import cell_len, set_cell_size

from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output.slow import Entry, slow_requests
from ge_prof.analysis._profile import reader_of
from ge_prof.cli._filters import read_chosen, why_nothing_served
from ge_prof.cli._views.plain import UNKNOWN, print_warnings, printable
from ge_prof.cli._views.words import how_long, why

VERSION = 1
FOR_PEOPLE, FOR_PROGRAMS = 20, 1000
WIDEST_COLUMN = 40
NO_REQUESTS = (
    "models ran, but no request was ever seen. If this is a server that ge_prof does not know, put "
    'each request in `with ge_prof.request("name"):`; or in C, after ge_prof_request_begin'
)


def _print(requests: list[Entry]) -> None:
    """One line for each, however long, so that it can be searched and pasted."""
    days = {time.localtime(request["start_ns"] // 10**9)[:3] for request in requests}
    form = "%H:%M:%S" if days == {time.localtime()[:3]} else "%Y-%m-%d %H:%M:%S"
    rows = []
    for request in requests:
        began = time.strftime(form, time.localtime(request["start_ns"] // 10**9))
        who = request["id"] or f"pid {request['pid']}"
        cells = (began, who, request["route"] or UNKNOWN, how_long(request), why(request))
        rows.append(list(map(printable, cells)))
    widths = [min(max(map(cell_len, column)), WIDEST_COLUMN) for column in zip(*rows)]
    for *first, last in rows:
        padded = (set_cell_size(c, max(width, cell_len(c))) for c, width in zip(first, widths))
        print(*padded, last, sep="  ")


def _why_no_requests(sources: Sources) -> list[str]:
    kinds = (one["kind"] for monitor in sources.all_monitors for one in monitor.each_series())
    return [NO_REQUESTS] if set(kinds) == {"execution"} else []


def run(options: argparse.Namespace) -> int:
    sources = reader_of(read_chosen(options, *options.folders)).sources
    most = options.top or (FOR_PROGRAMS if options.json else FOR_PEOPLE)
    requests = slow_requests(sources, most, with_failures=not options.top)
    warnings = sources.warnings if requests else why_nothing_served(sources)
    warnings += _why_no_requests(sources)
    if options.json:
        print(json.dumps({"version": VERSION, "requests": requests, "warnings": warnings}))
    else:
        _print(requests)
    if not options.json or not requests:
        print_warnings(warnings)
    return 0 if requests else 1
