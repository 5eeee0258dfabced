"""`ge-prof top`."""

from __future__ import annotations

import argparse
import json
import sys
import time
from typing import Any

from rich.console import Group, RenderableType
from rich.live import Live
from rich.text import Text

from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output.acl_errors import acl_errors
from ge_prof.analysis._output.served import add_series, by_minute, running, served
from ge_prof.analysis._store.memo import Memo
from ge_prof.analysis._store.window import Window
from ge_prof.cli._filters import why_nothing_served
from ge_prof.cli._views import tables
from ge_prof.cli._views.acl_words import ASYNCHRONOUS
from ge_prof.cli._views.plain import duration, print_warnings, printable, size, time_of_day
from ge_prof.cli._views.tables import Column
from ge_prof.cli._views.terminal import console, make_table

VERSION = 1
LATELY_NS, PAUSE_SECONDS = 60 * 10**9, 1
MAX_SERVED, MAX_WORKERS, MAX_RUNNING = 20, 16, 5
SERVED = [*tables.SERVED[:2], Column("Rate", "rate", "{:,.1f}/s".format)]
SERVED += [Column(name, f"recent_{name}_ns", duration) for name in ("p50", "p99")]
SERVED += [Column("Failed", "recent_failed", "{:,}".format), tables.COUNT]
SERVED += [Column("All failed", "failed", "{:,}".format), tables.TIMED]
TIMED = {key: words.partition(":")[0].partition(";")[0] for key, words in ASYNCHRONOUS.items()}
WORKERS = [Column("Host", "host"), tables.PID, Column("Memory", "resident_bytes", size)]
WORKERS += [Column("On devices", "device_bytes", size)]
WORKERS += [Column("In flight", "in_flight", str), Column("Last wrote", "time_ns", time_of_day)]
ERRORS = [
    Column("Call", "call"),
    Column("Code", "code", str),
    tables.COUNT,
    Column("Meaning", "meaning"),
]

View = dict[str, Any]


def _lately(sources: Sources, entries: list[View]) -> None:
    """From the minutes that reach into the last one, so over one or two minutes in all."""
    now = time.time_ns()
    window = Window(now - LATELY_NS)
    found = [item for monitor in sources.monitors for item in by_minute(sources, monitor, window)]
    sums = add_series(((key, series) for _, key, series in found), sources.warn)
    began = min((minute["start_ns"] for minute, _, _ in found), default=now)
    seconds = max(max((m.time_ns for m in sources.monitors), default=now) - began, 10**9) / 1e9
    for entry in entries:
        one = sums.get((entry["kind"], entry["name"]))
        figures: View = (
            one.figures() if one else {"count": 0, "failed": 0, "p50_ns": None, "p99_ns": None}
        )
        entry |= {f"recent_{key}": figures[key] for key in ("failed", "p50_ns", "p99_ns")}
        entry["rate"] = figures["count"] / seconds


def _on_devices(totals: View) -> int | None:
    return sum(held.values()) if (held := totals.get("device_bytes")) else None


def _view(folders: list[str], memo: Memo) -> View:
    sources = Sources.of_monitors(folders, memo)
    _lately(sources, entries := served(sources))
    workers = [
        {"host": monitor.host, "pid": monitor.pid, "time_ns": monitor.time_ns}
        | {
            "resident_bytes": monitor.totals.get("resident_bytes"),
            "device_bytes": _on_devices(monitor.totals),
            "in_flight": len(monitor.running),
        }
        for monitor in sources.monitors
        if monitor.is_alive
    ]
    warnings = sources.warnings if sources.monitors else why_nothing_served(sources)
    view = {"version": VERSION, "served": entries, "running": running(sources), "workers": workers}
    view["acl_errors"] = acl_errors(sources)
    return view | {"has_data": bool(sources.monitors), "warnings": warnings}


def _screen(view: View) -> RenderableType:
    busiest = sorted(view["served"], key=lambda x: (x["kind"] != "request", -x["rate"]))
    busiest = [
        x
        | {"result": "failed" if x["recent_failed"] else "", "timed": TIMED.get(x["asynchronous"])}
        for x in busiest
    ]
    in_flight = sorted(tables.running_rows(view["running"]), key=lambda row: not row["alive"])
    parts: list[RenderableType] = [
        Text(f"{time_of_day(time.time_ns())}, {len(view['workers'])} live worker(s)")
    ]
    for title, columns, rows, most in (
        ("The last minute or two, and all so far", SERVED, busiest, MAX_SERVED),
        ("ACL's errors so far", ERRORS, view["acl_errors"], MAX_RUNNING),
        ("Oldest in flight", tables.RUNNING, in_flight, MAX_RUNNING),
        ("Workers", WORKERS, view["workers"], MAX_WORKERS),
    ):
        if rows:
            parts += [Text(f"\n{tables.title(title, most, len(rows))}", "bold")]
            parts += [make_table(columns, rows[:most])]
    return Group(*parts)


def run(options: argparse.Namespace) -> int:
    view = _view(options.folders, memo := Memo())
    if options.json or options.once or not sys.stdout.isatty():
        has_data = view.pop("has_data")
        if options.json:
            print(json.dumps(view))
        elif has_data:
            console().print(_screen(view))
        print_warnings([] if options.json and has_data else view["warnings"])
        return 0 if has_data else 1
    with Live(console=console(), screen=True, auto_refresh=False) as live:
        while True:
            notes = (Text(printable(warning), "yellow") for warning in view["warnings"][:1])
            live.update(Group(_screen(view), *notes), refresh=True)
            time.sleep(PAUSE_SECONDS)
            view = _view(options.folders, memo)
