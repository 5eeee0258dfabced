"""Why a request was slow, in words that someone on call can act on."""

from __future__ import annotations

from typing import Any

from ge_prof.analysis._output.causes import stuck_in
from ge_prof.cli._views.plain import duration

LEAST_SHARE, MOST_PARTS = 0.1, 2  # of the parts that are worth a mention
UNKNOWN_MODEL = "a model"
USUAL_IF_UNKNOWN_NS, KEEPERS_TURN_NS = 25 * 10**6, 200 * 10**6

Entry = dict[str, Any]


def _shapes(part: Entry) -> str:
    shapes = part["shapes"]
    return f" on {shapes.replace('x', '×').replace(',', ', ')}" if shapes else ""


def _execution(part: Entry, time: str) -> str:
    name = part["name"] or UNKNOWN_MODEL
    ran = f"ran {part['count']:,} times, {time} in all," if part["count"] > 1 else f"ran {time}"
    if part["whose"] != "own":
        return f"{name} {ran} as shared work"
    first = ", its first run" if part["first"] and part["count"] == 1 else ""
    return f"{name} {ran.rstrip(',')}{_shapes(part) * (part['count'] == 1)}{first}"


def _stall(part: Entry, time: str) -> str:
    if part["whose"] == "own":
        return f"its own code held the event loop for {time}"
    if part["name"]:
        return f"request {part['name']} held the event loop for {time}"
    return f"the event loop was held up for {time}"


def describe_part(part: Entry) -> str:
    kind, name, time = part["kind"], part["name"], duration(part["duration_ns"])
    if kind == "execution":
        return _execution(part, time)
    if kind == "event_loop":
        return _stall(part, time)
    if kind == "load":
        name = name or UNKNOWN_MODEL
        return (
            f"loading {name}, {time}"
            if part["whose"] == "own"
            else f"{name} was loading for {time}"
        )
    return f"{time} not explained" if kind == "unknown" else f"{name}, {time}"


def _unfinished(request: Entry) -> str:
    part = stuck_in(request["parts"])
    where = "in no known work" if request["examined"] else "not examined, among too many"
    # The moment of a death is known only to the keeper's turn.
    least_ns = 0 if request["alive"] or request["closed"] else KEEPERS_TURN_NS
    where += f", after {duration(request['duration_ns'])}" * (request["duration_ns"] >= least_ns)
    if part:
        verb = "loading" if part["kind"] == "load" else "in" if part["whose"] == "own" else "behind"
        where = f"{verb} {part['name'] or UNKNOWN_MODEL}"
        where += f" for {duration(part['open_ns'])}" * (part["open_ns"] >= least_ns)
    if request["alive"]:
        return f"{where} so far, in pid {request['pid']}"
    return f"{where} when pid {request['pid']} {'stopped' if request['closed'] else 'died'}"


def why(request: Entry) -> str:
    if request["result"] == "unfinished":
        return _unfinished(request)
    least = LEAST_SHARE * request["duration_ns"]
    parts = request["parts"][:1] + [
        x for x in request["parts"][1:MOST_PARTS] if x["duration_ns"] > least
    ]
    words = list(map(describe_part, parts))
    if request["meanwhile"]:
        words.append(f"other requests kept {request['meanwhile']} busy")
    if request["result"] == "failed":
        failed = [x for x in request["parts"] if x.get("failed") and x["whose"] == "own"]
        where = f" in {failed[0]['name']}{_shapes(failed[0])}" if failed else ""
        is_late = request["duration_ns"] > 2 * (request["usual_ns"] or USUAL_IF_UNKNOWN_NS)
        words = [f"failed{where}: {request['error']}", *words * (is_late and not failed)]
        if request["left_out"]:
            which = "of several kinds" if request["left_out_is_mixed"] else "like it"
            words.append(f"{request['left_out']:,} more {which} that minute were left out")
    return "; ".join(words)


def how_long(request: Entry) -> str:
    if request["result"] == "unfinished":
        return "unfinished"
    usually = f", usually {duration(request['usual_ns'])}" if request["usual_ns"] else ""
    return duration(request["duration_ns"]) + usually
