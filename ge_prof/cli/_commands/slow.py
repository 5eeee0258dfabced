"""`ge-prof slow`."""

from __future__ import annotations

import argparse
import json

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output.requests.bursts import by_cause, in_bursts
from ge_prof.analysis._output.requests.device_logs import slow_captures
from ge_prof.analysis._output.requests.slow import Choice, explained, kept_work
from ge_prof.analysis._profile import reader_of
from ge_prof.cli._filters import read_chosen, why_nothing_served
from ge_prof.cli._py_spy import add_stacks
from ge_prof.cli._views import requests as views
from ge_prof.cli._views.operator_words import capture_words
from ge_prof.cli._views.plain import print_warnings, printable

VERSION = 1
FOR_PEOPLE, FOR_PROGRAMS, TO_CHOOSE_FROM = 20, 1000, 2000
LATEST_CAPTURES = 3
WHAT_IS_KEPT = "a worker keeps each minute's three slowest of each route, and its first failures"
NO_REQUESTS = (
    "models ran, but no request was ever seen. If this is a server that ge_prof does not know, put "
    'each request in `with ge_prof.request("name"):`; or in C, after ge_prof_request_begin'
)


def _why_no_requests(sources: Sources) -> list[str]:
    kinds = (one["kind"] for monitor in sources.all_monitors for one in monitor.each_series())
    return [NO_REQUESTS] if set(kinds) == {"execution"} else []


def _why_none(sources: Sources, choice: Choice) -> list[str]:
    if choice == Choice() or not sources.monitors:
        return why_nothing_served(sources)
    if choice.id is not None:
        return [f'no request with the id "{choice.id}" was kept; {WHAT_IS_KEPT}', *sources.warnings]
    series = (one for monitor in sources.monitors for one in monitor.each_series())
    routes = sorted({one["name"] for one in series if one["kind"] == "request"})[:FOR_PEOPLE]
    return [f"nothing of that route was kept; there are {', '.join(routes) or 'none'}"]


def _requests(sources: Sources, choice: Choice, options: argparse.Namespace) -> list[Entry]:
    is_list = not options.causes and (options.top or options.json or choice.id is not None)
    most = (options.top or FOR_PROGRAMS) if is_list else TO_CHOOSE_FROM
    found = kept_work(sources, most, not (is_list and options.top), choice, is_fair=not is_list)
    requests = explained(sources, found)
    return requests if is_list or options.causes else in_bursts(sources, requests, FOR_PEOPLE)


def run(options: argparse.Namespace) -> int:
    sources = reader_of(read_chosen(options, *options.folders)).sources
    choice = Choice(options.id, tuple(options.route or ()))
    requests = _requests(sources, choice, options)
    warnings = sources.warnings + add_stacks(requests) if requests else _why_none(sources, choice)
    warnings += _why_no_requests(sources)
    causes = by_cause(requests)[: options.top] if options.causes else []
    if options.causes and requests and not causes:
        warnings.append("no request was overdue")
    if options.json:
        found = (
            {"causes": causes}
            if options.causes
            else {"requests": requests, "captures": slow_captures(sources)}
        )
        print(json.dumps({"version": VERSION, **found, "warnings": warnings}))
    elif options.causes:
        print(*views.causes(causes) if causes else (), sep="\n", end="\n" * bool(causes))
    elif choice.id is not None:
        print("\n\n".join("\n".join(views.in_full(x)) for x in requests), end="\n" * bool(requests))
    else:
        print(*views.rows(requests), sep="\n", end="\n" * bool(requests))
        for capture in sorted(slow_captures(sources), key=lambda x: x["start_ns"])[
            -LATEST_CAPTURES:
        ]:
            print(printable(capture_words(capture)))
    if not options.json or not requests:
        print_warnings(warnings)
    return 0 if requests else 1
