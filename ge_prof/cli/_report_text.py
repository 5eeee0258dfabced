"""The report, for a terminal."""

from __future__ import annotations

import textwrap
from collections import Counter

from ge_prof.analysis._output.runs import NO_MODEL
from ge_prof.analysis._output.summary import Summary
from ge_prof.cli import _report_tables as tables
from ge_prof.cli._findings import findings
from ge_prof.cli._plain import printable
from ge_prof.cli._report_tables import Column, Row
from ge_prof.cli._terminal import console, print_line, print_table

MAX_LOADS, MAX_ROWS, MAX_MODELS, MAX_OPS, MAX_GAPS = 200, 20, 10, 10, 5


def _print(name: str, columns: list[Column], rows: list[Row], total: int) -> None:
    print_table(tables.title(name, len(rows), total), columns, rows)


def _print_paragraphs(title: str, paragraphs: list[str]) -> None:
    if paragraphs:
        print_line(title, "bold")
        for text in map(printable, paragraphs):
            print(textwrap.fill(text, console().width, subsequent_indent="  "))
        print()


def print_report(summary: Summary) -> None:
    def section(name: str, columns: list[Column], key: str, rows_of: tables.Shape = list) -> None:
        _print(name, columns, rows_of(summary[key][:MAX_ROWS]), len(summary[key]))

    summary = summary | {"start_ups": tables.start_up_rows(summary["start_ups"])}
    loads = tables.load_rows(summary["loads"], MAX_LOADS)
    _print_paragraphs("Why loads failed", tables.load_failures(loads))
    _print("Model loads", tables.LOADS, loads, len(summary["loads"]))
    print_table("What each load added and cost", tables.COSTS, tables.cost_rows(loads))
    section("Start-up, from each process's start", tables.START_UPS, "start_ups")
    section("Devices opened", tables.DEVICE_OPENS, "device_opens")
    section("Served, by the monitor", tables.SERVED, "served", tables.served_rows)
    section("In flight", tables.RUNNING, "running", tables.running_rows)
    section("Executions, in host time", tables.EXECUTIONS, "executions", tables.model_rows)
    _print_paragraphs("On the device", findings(summary))
    section("Unfinished tasks", tables.UNFINISHED, "unfinished_tasks", tables.unfinished_rows)
    section("Devices", tables.DEVICES, "devices", tables.device_rows)
    section("Why they were free", tables.FREE, "devices", tables.device_rows)
    print_table("The longest gaps", tables.GAPS, tables.gap_rows(summary["devices"])[:MAX_GAPS])
    section("Collectives", tables.COLLECTIVES, "collectives")
    section("Links", tables.LINKS, "links")
    section("Device time", tables.MODELS, "models", tables.model_rows)
    counts = Counter(op["model"] for op in summary["ops"])
    for model in summary["models"][:MAX_MODELS]:
        rows = tables.op_rows(summary["ops"], model, MAX_OPS)
        _print(
            f"Heaviest operators of {model['model'] or NO_MODEL}",
            tables.OPS,
            rows,
            counts[model["model"]],
        )
    if not summary["ops"]:
        section("Device tasks", tables.TASKS, "tasks")
    section("Markers", tables.MARKERS, "markers", tables.marker_rows)
    section("APIs, in host time", tables.APIS, "apis")
    if summary["first_ns"] is not None:
        print_line(f"{tables.dates(summary)}.")
    if summary["dropped"]:
        print_line(f"{summary['dropped']:,} records were dropped.", "yellow")
