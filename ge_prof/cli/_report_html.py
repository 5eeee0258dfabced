"""The report as one page that needs nothing else. This gathers what templates/ shows."""

from __future__ import annotations

import base64
import hashlib
from collections import Counter
from collections.abc import Iterator

import jinja2

from ge_prof.analysis._columns.groups import Tally
from ge_prof.analysis._columns.table import Array
from ge_prof.analysis._output.runs import NO_MODEL
from ge_prof.analysis._output.summary import Figures, Summary
from ge_prof.cli import _report_charts as charts
from ge_prof.cli import _report_tables as tables
from ge_prof.cli._findings import device_name, findings
from ge_prof.cli._plain import duration, printable
from ge_prof.cli._report_tables import Column, Row

MAX_ROWS, MAX_MODELS, MAX_WORKERS, MAX_STEPS = 2000, 48, 64, 40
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


def _table(name: str, columns: list[Column], rows: list[Row], total: int, level: int = 2) -> Row:
    title, columns = tables.title(name, len(rows), total), tables.filled(columns, rows)
    return {"title": title, "level": level, "columns": columns, "rows": rows}


def _sections(summary: Summary) -> Iterator[Row]:
    def section(name: str, columns: list[Column], key: str, rows_of: tables.Shape = list) -> Row:
        return _table(name, columns, rows_of(summary[key][:MAX_ROWS]), len(summary[key]))

    yield section("Served, by the monitor", tables.SERVED, "served", tables.served_rows)
    yield section("In flight", tables.RUNNING, "running", tables.running_rows)
    yield section("Unfinished tasks", tables.UNFINISHED, "unfinished_tasks", tables.unfinished_rows)
    yield section("Devices", tables.DEVICES + tables.FREE[2:], "devices", tables.device_rows)
    yield _table("The longest gaps", tables.GAPS, tables.gap_rows(summary["devices"])[:MAX_ROWS], 0)
    yield section("Collectives", tables.COLLECTIVES, "collectives")
    yield section("Links", tables.LINKS, "links")
    yield section("Device time", tables.MODELS, "models", tables.model_rows)
    counts, columns = (
        Counter(op["model"] for op in summary["ops"]),
        [*tables.OPS[:-1], *tables.SPREAD[1:], tables.OPS[-1]],
    )
    for model in summary["models"][:MAX_MODELS]:
        rows, name = tables.op_rows(summary["ops"], model, MAX_ROWS), model["model"] or NO_MODEL
        yield _table(f"Operators of {name}", columns, rows, counts[model["model"]], level=3)
    yield section("Executions, in host time", tables.EXECUTIONS, "executions", tables.model_rows)
    loads = tables.load_rows(summary["loads"], MAX_ROWS)
    yield _table("Model loads", tables.LOADS, loads, len(summary["loads"]))
    yield _table("What each load added and cost", tables.COSTS, tables.cost_rows(loads), 0)
    yield section("Markers", tables.MARKERS, "markers", tables.marker_rows)
    yield section("APIs, in host time", tables.APIS, "apis")
    yield section("Device tasks", tables.TASKS, "tasks")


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
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("ge_prof.cli"),
        autoescape=True,
        # A macro's output is Markup, which is no plain str.
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"duration": duration, "count": "{:,}".format, "percent": "{:.2%}".format}
    script = templates.get_template("report.js").render()
    return templates.get_template("report.html").render(
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        folders=folders,
        dates=tables.dates(summary),
        dropped=summary["dropped"],
        warnings=summary["warnings"][:MAX_ROWS],
        load_failures=tables.load_failures(tables.load_rows(summary["loads"], MAX_ROWS)),
        requests=charts.slowest(figures.sources),
        traffic=charts.traffic(figures.sources, summary),
        findings=findings(summary),
        strips=_strips(figures),
        workers=_waterfalls(summary),
        latencies=[
            *_latencies("Latency, in host time", summary["executions"], tallies["executions"]),
            *_latencies("Latency on the device", summary["models"], tallies["iterations"]),
        ],
        sections=[section for section in _sections(summary) if section["rows"]],
    )
