"""The report as one page that needs nothing else. This gathers what templates/ shows."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterator

import jinja2

from ge_prof.analysis._columns.groups import Tally
from ge_prof.analysis._columns.table import Array
from ge_prof.analysis._output.runs import NO_MODEL
from ge_prof.analysis._output.summary import Figures, Summary
from ge_prof.cli._views import charts, tables
from ge_prof.cli._views.device_words import device_name
from ge_prof.cli._views.plain import duration, printable, size
from ge_prof.cli._views.sections import Paragraphs, Room, Table, sections
from ge_prof.cli._views.tables import Row

MAX_ROWS, MAX_MODELS, MAX_WORKERS, MAX_STEPS = 2000, 48, 64, 40
ROOM = Room(MAX_ROWS, MAX_ROWS, MAX_MODELS, MAX_ROWS, MAX_ROWS, is_wide=True)
BINS, LOWEST_BAR, STRIP_BINS = 40, 0.03, 120


def _waterfalls(summary: Summary) -> Row:
    workers = summary["start_ups"]
    shown = [worker | {"steps": worker["steps"][:MAX_STEPS]} for worker in workers[:MAX_WORKERS]]
    return {
        "title": tables.title("Start-up", MAX_WORKERS, len(workers)),
        "longest": max([1, *(worker["duration_ns"] for worker in shown)]),
        "shown": shown,
    }


def _histogram(entry: Row, counts: Array, edges: Array) -> Row:
    bars = [
        {"height": max(n / counts.max(), LOWEST_BAR) if n else 0, "low": a, "high": b, "runs": n}
        for n, a, b in zip(counts, edges, edges[1:])
    ]
    card = {"runs": int(counts.sum()), "bars": bars, "axis": edges[:: BINS // 2]}
    return entry | card | {"model": entry["model"] or NO_MODEL}


def _latencies(name: str, entries: list[Row], tally: Tally) -> Iterator[Row]:
    entries = [entry for entry in entries if entry["p50_ns"] is not None]
    shown = [{"count": entry.get("iterations")} | entry for entry in entries[:MAX_MODELS]]
    cards = [_histogram(entry, *bins) for entry, bins in zip(shown, tally.histograms(shown, BINS))]
    if cards:
        yield {"title": tables.title(name, MAX_MODELS, len(entries)), "cards": cards}


def _strips(figures: Figures) -> list[Row]:
    shown = [
        x for x in figures.devices.timelines if x[1].has_kernels and figures.summary["devices"]
    ]
    return [
        timeline.strip(STRIP_BINS) | {"name": device_name(whose)}
        for whose, timeline in shown[:MAX_WORKERS]
    ]


def page(figures: Figures, folders: list[str]) -> str:
    summary, tallies = figures.summary, figures.tallies
    listed = sections(summary, ROOM)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("ge_prof.cli._views"),
        autoescape=True,
        # A macro's output is Markup, which is no plain str.
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "duration": duration,
        "size": size,
        "count": "{:,}".format,
        "percent": "{:.2%}".format,
    }
    script = templates.get_template("report.js").render()
    return templates.get_template("report.html").render(
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        folders=folders,
        dates=tables.dates(summary),
        dropped=summary["dropped"],
        warnings=summary["warnings"][:MAX_ROWS],
        paragraphs=[section for section in listed if isinstance(section, Paragraphs)],
        requests=charts.slowest(figures.sources),
        flames=charts.flames(figures.sources),
        traffic=charts.traffic(figures.sources, summary),
        memory=charts.memory_charts(figures.sources, summary),
        strips=_strips(figures),
        workers=_waterfalls(summary),
        latencies=[
            *_latencies("Latency, in host time", summary["executions"], tallies["executions"]),
            *_latencies("Latency on the device", summary["models"], tallies["iterations"]),
        ],
        tables=[section for section in listed if isinstance(section, Table)],
    )
