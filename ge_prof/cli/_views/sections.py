"""The report's sections, in order, for the terminal and the page alike."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ge_prof.analysis._output.runs import NO_MODEL
from ge_prof.analysis._output.summary import Summary
from ge_prof.cli._views import tables
from ge_prof.cli._views.acl_words import counted_error_words, fallback_words, memory_words
from ge_prof.cli._views.device_words import device_notes
from ge_prof.cli._views.tables import Column, Row
from ge_prof.cli._views.words import shift_words


class Room(NamedTuple):
    """How many of each a view has room for."""

    rows: int
    loads: int
    models: int
    operators: int
    gaps: int
    is_wide: bool


class Paragraphs(NamedTuple):
    title: str
    texts: list[str]


class Table(NamedTuple):
    title: str
    columns: list[Column]
    rows: list[Row]
    level: int


def _table(name: str, columns: list[Column], rows: list[Row], total: int, level: int = 2) -> Table:
    return Table(tables.title(name, len(rows), total), tables.filled(columns, rows), rows, level)


def _operators(summary: Summary, room: Room) -> Iterator[Table]:
    counts = Counter(op["model"] for op in summary["ops"])
    columns = [*tables.OPS[:-1], *tables.SPREAD[1:] * room.is_wide, tables.OPS[-1]]
    for model in summary["models"][: room.models]:
        rows = tables.op_rows(summary["ops"], model, room.operators)
        name = f"Heaviest operators of {model['model'] or NO_MODEL}"
        yield _table(name, columns, rows, counts[model["model"]], level=3)
        described = [row for row in rows if row["shapes"]]
        name = f"What they are, from the file of {model['model']}"
        yield _table(name, [*tables.RATES, tables.FUSED[1]], described, 0, level=3)


def _all(summary: Summary, room: Room) -> Iterator[Paragraphs | Table]:
    def listed(name: str, columns: list[Column], key: str, rows_of: tables.Shape = list) -> Table:
        return _table(name, columns, rows_of(summary[key][: room.rows]), len(summary[key]))

    summary = summary | {"start_ups": tables.start_up_rows(summary["start_ups"])}
    loads = tables.load_rows(summary["loads"], room.loads)
    yield Paragraphs("Why loads failed", tables.load_failures(loads))
    yield Paragraphs("Findings, by the time at stake", [x["text"] for x in summary["findings"]])
    yield Paragraphs("Not on the device", fallback_words(summary["loads"])[: room.rows])
    yield Paragraphs(
        "ACL's errors", list(map(counted_error_words, summary["acl_errors"][: room.rows]))
    )
    yield Paragraphs("Memory", memory_words(summary)[: room.rows])
    yield _table("Model loads", tables.LOADS, loads, len(summary["loads"]))
    yield _table("What each load added and cost", tables.COSTS, tables.cost_rows(loads), 0)
    yield listed("Start-up, from each process's start", tables.START_UPS, "start_ups")
    yield listed("Devices opened", tables.DEVICE_OPENS, "device_opens")
    yield listed(
        "Served, by the monitor", [*tables.SERVED, tables.TIMED], "served", tables.served_rows
    )
    yield Paragraphs("Medians that have shifted", list(map(shift_words, summary["shifts"])))
    yield listed("In flight", tables.RUNNING, "running", tables.running_rows)
    yield listed("Executions, in host time", tables.EXECUTIONS, "executions", tables.model_rows)
    yield Paragraphs("On the device", list(device_notes(summary)))
    yield listed("Unfinished tasks", tables.UNFINISHED, "unfinished_tasks", tables.unfinished_rows)
    yield listed("Devices", tables.DEVICES, "devices", tables.device_rows)
    free = tables.free_rows(summary["devices"])
    yield _table("Why they were free", tables.FREE, free[: room.rows], len(free))
    gaps = tables.gap_rows(summary["devices"])[: room.gaps]
    yield _table("The longest gaps", tables.GAPS, gaps, 0)
    yield listed("Collectives", tables.COLLECTIVES, "collectives")
    yield listed("Links", tables.LINKS, "links")
    yield listed("Device time", tables.MODELS, "models", tables.model_rows)
    types = tables.type_rows(summary["op_types"])
    yield _table("Operators by type", tables.OP_TYPES, types[: room.rows], len(types))
    yield from _operators(summary, room)
    if room.is_wide or not summary["ops"]:
        yield listed("Device tasks", tables.TASKS, "tasks")
    yield listed("Markers", tables.MARKERS, "markers", tables.marker_rows)
    yield listed("APIs, in host time", tables.APIS, "apis")


def sections(summary: Summary, room: Room) -> list[Paragraphs | Table]:
    """Those that have anything in them."""
    return [x for x in _all(summary, room) if (x.rows if isinstance(x, Table) else x.texts)]
