"""Kept work as spans. The attributes' names are OpenTelemetry's where it has one, and else ours."""

from __future__ import annotations

import re

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output.requests.joins import Found
from ge_prof.analysis._output.requests.slow import explanations
from ge_prof.analysis._output.requests.span import REQUEST_ID, Span, Trace
from ge_prof.analysis._output.requests.stacks import frame_to_open
from ge_prof.cli._views.operator_words import in_brief
from ge_prof.cli._views.words import describe_part, why

HTTP_ROUTE = re.compile(r"(GET|HEAD|POST|PUT|DELETE|CONNECT|OPTIONS|TRACE|PATCH) (/.*)", re.DOTALL)
HTTP_STATUS = re.compile(r"status (\d{3})")
OF_WHOLE = ("cause", "result", "usual_ns", "first_chunk_ns", "longest_pause_ns", "capture")
OF_PART = ("kind", "name", "count", "shapes", "device_ns", "waiting_ns", "host_ns", "pid")
# Attributes cannot nest, so each field of a list is an array. These stand for what is not known.
OF_ERRORS = {"call": "", "code": 0, "name": "", "message": ""}
OF_OPERATORS = {"model": "", "name": "", "engine": "", "count": 0, "duration_ns": 0, "usual_ns": 0}


def _known(attributes: Entry) -> Entry:
    return {name: value for name, value in attributes.items() if value not in (None, [], "")}


def _arrays(owner: Entry, key: str, fields: Entry) -> Entry:
    return {
        f"ge_prof.{key}.{field}": [one.get(field) or absent for one in owner.get(key, ())]
        for field, absent in fields.items()
    }


def _traceback(stack: list[Entry] | None) -> str:
    return "\n".join(
        f'File "{x["file"]}", line {x["line"]}, in {x["function"]}' for x in stack or ()
    )


def _code(part: Entry) -> Entry:
    frame = frame_to_open(part.get("stack")) or {}
    return {
        "code.function.name": frame.get("function"),
        "code.file.path": frame.get("file"),
        "code.line.number": frame.get("line"),
        "code.stacktrace": _traceback(part.get("stack")),
        "ge_prof.holder.stacktrace": _traceback(part.get("holder")),
    }


def _part(work: Entry, part: Entry) -> Span:
    """It lies where it first began, and lasts as long as all the time that went to it."""
    duration_ns = min(part["duration_ns"], work["duration_ns"])
    start_ns = work["start_ns"] + min(part["offset_ns"], work["duration_ns"] - duration_ns)
    said = {f"ge_prof.part.{key}": part.get(key) for key in OF_PART}
    said["ge_prof.part.is_cause"] = part is next(
        (x for x in work["parts"] if x["kind"] == work["cause"]), None
    )
    said["ge_prof.why"] = describe_part(part) + in_brief(part)
    said |= _code(part) | _arrays(part, "operators", OF_OPERATORS)
    # A stall goes by a request's id, of which tracing tools would make an operation each.
    name = part["kind"] + f" {part['name']}" * bool(part["name"] and part["kind"] != "event_loop")
    return Span(name, start_ns, duration_ns, _known(said), "failed" if part.get("failed") else None)


def _whole(work: Entry) -> Span:
    said = {REQUEST_ID: work["id"], "ge_prof.why": why(work)}
    said |= {f"ge_prof.{key}": work[key] for key in OF_WHOLE}
    said["ge_prof.unknown_ns"] = sum(
        x["duration_ns"] for x in work["parts"] if x["kind"] == "unknown"
    )
    said["gen_ai.usage.input_tokens"] = work["prompt_tokens"]
    said["gen_ai.usage.output_tokens"] = work["output_tokens"]
    said |= _arrays(work, "acl_errors", OF_ERRORS) | _arrays(work, "operators", OF_OPERATORS)
    name = work["route"] or ""
    if work["kind"] != "request":
        name = f"{work['kind']} {name}".strip()
    elif route := HTTP_ROUTE.fullmatch(name):
        said |= {"http.request.method": route[1], "http.route": route[2]}
    if work["result"] != "ok":
        said["error.type"] = work["error"] or work["result"]
    if status := HTTP_STATUS.fullmatch(work["error"] or ""):
        said |= {"error.type": status[1], "http.response.status_code": int(status[1])}
    failure = None if work["result"] == "ok" else said["ge_prof.why"]
    return Span(name, work["start_ns"], work["duration_ns"], _known(said), failure)


def _trace(found: Found, work: Entry) -> Trace:
    monitor, stored = found
    began = stored.get("raw_ns") or work["start_ns"]
    key = f"{monitor.name} {work['kind']} {began} {work['id']} {stored.get('thread')}"
    ids = (work["trace_id"], work["parent_span_id"]) if work["trace_id"] else None
    parts = [_part(work, part) for part in work["parts"] if part["kind"] != "unknown"]
    where = monitor.process, monitor.host, monitor.pid
    return Trace(key, work["kind"], *where, ids, _whole(work), parts)


def traces(
    sources: Sources, found: list[Found], is_thorough: bool = False
) -> list[tuple[Found, Trace]]:
    """What was done in another process for one of the requests has no trace of its own."""
    return [(one, _trace(one, work)) for one, work in explanations(sources, found, is_thorough)]
