"""What `slow` prints: a row for each request, one in full, or totals by cause."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._output.requests.stacks import frame_words
from ge_prof.cli._views.acl_words import error_words
from ge_prof.cli._views.operator_words import operator_words, split_words
from ge_prof.cli._views.phase_words import token_words
from ge_prof.cli._views.plain import UNKNOWN, duration, printable
from ge_prof.cli._views.words import burst_words, describe_part, how_long, whose, why

WIDEST_COLUMN, MOST_CAUSES, MOST_ROUTES = 40, 20, 2
LEAST_SHARE = 0.005  # of a request or of all, to be worth a line


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """One line for each, however long, so that it can be searched and pasted."""
    rows = [list(map(printable, row)) for row in rows]
    widths = [min(max(map(cell_len, column)), WIDEST_COLUMN) for column in zip(*rows)]
    for *first, last in rows:
        padded = (set_cell_size(c, max(width, cell_len(c))) for c, width in zip(first, widths))
        yield "  ".join([*padded, last])


def rows(requests: list[Entry]) -> Iterator[str]:
    days = {time.localtime(request["start_ns"] // 10**9)[:3] for request in requests}
    form = "%H:%M:%S" if days == {time.localtime()[:3]} else "%Y-%m-%d %H:%M:%S"
    return _aligned(
        [
            (
                time.strftime(form, time.localtime(request["start_ns"] // 10**9)),
                request["id"] or f"pid {request['pid']}",
                request["route"] or UNKNOWN,
                how_long(request),
                why(request) + burst_words(request),
            )
            for request in requests
        ]
    )


def _stack(stack: list[Entry], indent: int) -> Iterator[str]:
    """A library is one line, with the function that was called in it."""
    last = None
    for frame in stack:
        if not frame["library"]:
            yield f"{'':{indent}}{frame['function']} ({frame['file']}:{frame['line']})"
        elif frame["library"] != last or frame is stack[-1]:
            yield f"{'':{indent}}  {frame_words(frame)}"
        last = frame["library"]


def _part(part: Entry) -> Iterator[str]:
    offset = f"+{duration(part['offset_ns'])}" if "offset_ns" in part else ""
    yield f"  {offset:<10}{describe_part(part)}"
    if "device_ns" in part:
        yield f"{'':14}{split_words(part)}"
    yield from (f"{'':14}{operator_words(x)}" for x in part.get("operators", ()))
    if part.get("last_operators"):
        yield f"{'':12}The last that ran before it:"
        yield from (f"{'':14}{operator_words(x)}" for x in part["last_operators"])
    yield from _stack(part.get("stack") or [], 14)
    if part.get("holder"):
        yield f"{'':12}{'The GIL' if part['kind'] == 'gil' else 'The loop'} was held in:"
        yield from _stack(part["holder"], 14)
    for other in part.get("code", part).get("others", ()):
        yield f"{'':12}Meanwhile {whose(other)} was in:"
        yield from _stack(other["stack"], 14)


def _error(error: Entry) -> Iterator[str]:
    yield f"  {error_words(error)}"
    if error["remedy"]:
        yield f"    Remedy: {error['remedy']}."
    if error["message"]:
        yield (
            "    CANN said:"
            if error["cause"]
            else "    CANN said, beginning with an earlier error:"
        )
        yield from (
            f"      {line.strip()}" for line in error["message"].splitlines() if line.strip()
        )


def in_full(request: Entry) -> Iterator[str]:
    yield from rows([request])
    trace = f", trace {request['trace_id']}" if request["trace_id"] else ""
    yield printable(f"  In pid {request['pid']} on {request['host']}{trace}")
    if request["first_chunk_ns"]:
        first, pause = (duration(request[key]) for key in ("first_chunk_ns", "longest_pause_ns"))
        yield f"  Its first chunk came after {first}, and its longest pause was {pause}"
    if request["prompt_tokens"] is not None:
        yield f"  {token_words(request)}"
    if request["capture"]:
        yield printable(f"  Its tasks are in {request['capture']}")
    yield from (printable(line) for error in request["acl_errors"] for line in _error(error))
    least_ns = LEAST_SHARE * request["duration_ns"]
    parts = [x for x in request["parts"] if x["duration_ns"] >= least_ns or x.get("open")]
    for part in sorted(parts, key=lambda part: part.get("offset_ns", request["duration_ns"])):
        yield from map(printable, _part(part))


def causes(totals: list[Entry]) -> Iterator[str]:
    whole = sum(total["duration_ns"] for total in totals)
    found = [("Time", "Share", "Requests", "Cause", "Routes", "At its worst")]
    for total in (x for x in totals[:MOST_CAUSES] if x["duration_ns"] >= LEAST_SHARE * whole):
        routes = ", ".join(total["routes"][:MOST_ROUTES]) + "…" * (
            len(total["routes"]) > MOST_ROUTES
        )
        worst = f"{total['worst_id']}: " * bool(total["worst_id"]) + describe_part(total["part"])
        figures = duration(total["duration_ns"]), f"{total['duration_ns'] / whole:.0%}"
        found.append((*figures, f"{total['requests']:,}", total["cause"], routes, worst))
    return _aligned(found)
